"""Round as coarsely as the bounds allow, take differences, and pack them with xz."""

import lzma
from typing import Any

import numpy as np


def keeps_bounds(errors: Any, info: dict[str, Any]) -> bool:
    errors = np.abs(errors) * info["microvolts"]
    return bool(errors.max() <= info["peak"] and np.sqrt((errors**2).mean(0)).max() <= info["rms"])


def encode(samples: Any, info: dict[str, Any]) -> bytes:
    # Rounding to a step leaves an RMS error of about that step over the root of 12.
    step = int(np.clip(12**0.5 * info["rms"] / info["microvolts"], 1, 255))
    while not keeps_bounds(np.rint(samples / step) * step - samples, info):
        step -= 1
    levels = np.rint(samples / step).astype("<i2")
    differences = np.diff(levels, axis=0, prepend=np.int16(0))  # they wrap around, and so does their sum
    return bytes([step]) + lzma.compress(differences.T.tobytes())


def decode(data: bytes, info: dict[str, Any]) -> Any:
    differences = np.frombuffer(lzma.decompress(data[1:]), "<i2").reshape(info["shape"][::-1]).T
    return np.cumsum(differences, axis=0, dtype=np.int16) * float(data[0])
