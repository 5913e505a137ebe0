"""Runs inside the worker: turns messages into calls of `encode` and `decode`."""

from types import ModuleType
from typing import Any

import numpy as np

from runtime.faults import BadAnswer
from runtime.running.wire import Message


def _info(message: Message) -> dict[str, Any]:
    return message.fields | {"shape": tuple(message.fields["shape"])}


class Adapter:
    def __init__(self, submission: ModuleType, protocol: dict[str, Any], files: dict[str, int]) -> None:
        for name in ("encode", "decode"):
            if not callable(getattr(submission, name, None)):
                raise BadAnswer(f"model.py defines no function {name}()")
        self._submission = submission

    def encode(self, message: Message) -> Message:
        data = self._submission.encode(message.arrays["samples"], _info(message))
        if not isinstance(data, bytes | bytearray):
            raise BadAnswer(f"encode() returned a {type(data).__name__}, not bytes")
        return Message("encoded", arrays={"data": np.frombuffer(data, np.uint8)})

    def decode(self, message: Message) -> Message:
        answer = self._submission.decode(message.arrays["data"].tobytes(), _info(message))
        try:
            decoded = np.asarray(answer)
        except ValueError:
            raise BadAnswer("decode() returned a ragged sequence, not an array") from None
        if decoded.shape != (shape := _info(message)["shape"]) or decoded.dtype.kind not in "biuf":
            raise BadAnswer(
                f"decode() returned {decoded.dtype} {decoded.shape}, not real numbers of the shape {shape}"
            )
        return Message("decoded", arrays={"samples": decoded.astype(float)})
