"""Send the samples as they are."""

from typing import Any

import numpy as np


def encode(samples: Any, info: dict[str, Any]) -> bytes:
    return bytes(samples.astype("<i2").tobytes())


def decode(data: bytes, info: dict[str, Any]) -> Any:
    return np.frombuffer(data, "<i2").reshape(info["shape"])
