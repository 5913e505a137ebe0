"""Runs inside the worker: recordings from messages, and answers into replies."""

import tempfile
from types import ModuleType
from typing import Any

import numpy as np

from kits.recordings.recording import Recording, as_target
from kits.recordings.targets import Targets
from runtime.faults import BadAnswer
from runtime.fitting import FitPredictAdapter
from runtime.running.wire import Message

HELD_BYTES = 128 << 20  # of training signals; more than that go to a file, and are mapped from there


class Adapter(FitPredictAdapter[Recording]):
    def __init__(self, submission: ModuleType, protocol: dict[str, Any], files: dict[str, int]) -> None:
        super().__init__(submission, protocol, files)
        self._shape = Targets.of(protocol).shape
        self._mapped = self._held_bytes = 0

    def _example(self, message: Message) -> Recording:
        fields, arrays = message.fields, message.arrays
        target = as_target(arrays["target"].reshape(self._shape)) if "target" in arrays else None
        return Recording(fields["name"], fields["fs"], tuple(fields["leads"]), arrays["signal"], target)

    def add(self, message: Message) -> None:
        super().add(message)
        self._held_bytes += self._train[-1].signal.nbytes
        if self._held_bytes > HELD_BYTES:
            self._map_held()

    def _map_held(self) -> None:
        held = self._train[self._mapped :]
        with tempfile.TemporaryFile() as file:
            file.writelines(recording.signal.data for recording in held)
            file.flush()
            mapped = np.asarray(np.memmap(file, np.float32, "r+"))
        edges = np.cumsum([recording.signal.size for recording in held])
        for recording, signal in zip(held, np.split(mapped, edges[:-1]), strict=True):
            recording.signal = signal.reshape(recording.signal.shape)
        self._mapped, self._held_bytes = len(self._train), 0

    def _reply(self, answer: Any, message: Message) -> Message:
        wanted = f"{self._shape[0]} numbers, one for each label" if self._shape else "one number"
        try:
            values = np.asarray(answer)
        except ValueError:
            raise BadAnswer(f"predict() must return {wanted}, not a ragged sequence") from None
        if values.dtype.kind not in "biuf":
            raise BadAnswer(f"predict() must return {wanted}, not {answer!r:.40}")
        if values.shape not in (self._shape, self._shape or (1,)):
            raise BadAnswer(f"predict() must return {wanted}, not the shape {values.shape}")
        if not np.isfinite(values).all():
            raise BadAnswer("predict() returned NaN or an infinity")
        return Message("answer", arrays={"answer": values.astype(float).reshape(-1)})
