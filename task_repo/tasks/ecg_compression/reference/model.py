"""The reference codec. Encoder and decoder take the same steps, over one kind of stream."""

from typing import Any

import lossless
import lossy
import numpy as np
from integers import Stream


def _transfer(stream: Stream, samples: Any, info: dict[str, Any]) -> Any:
    return (lossy if info["rms"] else lossless).transfer(stream, samples, info)


def encode(samples: Any, info: dict[str, Any]) -> bytes:
    _transfer(stream := Stream(samples.size), samples, info)
    return stream.finish()


def decode(data: bytes, info: dict[str, Any]) -> Any:
    return _transfer(Stream(0, data), np.zeros(info["shape"], np.int16), info)
