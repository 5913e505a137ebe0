"""Runs inside the worker: turns messages into calls of `fit` and `predict`."""

from types import ModuleType
from typing import Any

import numpy as np

from kits.beats.record import Record
from runtime.faults import BadAnswer
from runtime.running.wire import Message


class Adapter:
    def __init__(self, submission: ModuleType, protocol: dict[str, Any], files: dict[str, int]) -> None:
        for name in ("fit", "predict"):
            if not callable(getattr(submission, name, None)):
                raise BadAnswer(f"model.py defines no function {name}()")
        self._submission = submission
        self._classes = list(protocol["classes"])
        self._train: list[Record] = []
        self._model: Any = None

    def _record(self, message: Message) -> Record:
        fields, arrays = message.fields, message.arrays
        labels = np.array(self._classes)[arrays["labels"]] if "labels" in arrays else None
        leads = tuple(fields["leads"])
        return Record(fields["name"], fields["fs"], leads, arrays["signal"], arrays["beats"], labels)

    def add(self, message: Message) -> None:
        self._train.append(self._record(message))

    def fit(self, message: Message) -> None:
        train, self._train = self._train, []
        self._model = self._submission.fit(train)

    def predict(self, message: Message) -> Message:
        record = self._record(message)
        beats = len(record.beats)
        answer = self._submission.predict(self._model, record)
        if not (isinstance(answer, list | tuple) or hasattr(answer, "__array__")):
            raise BadAnswer(f"predict() returned a {type(answer).__name__}, not a list, tuple or array")
        if getattr(answer, "ndim", 1) != 1 or any(isinstance(x, list | tuple | np.ndarray) for x in answer):
            raise BadAnswer("predict() must return a one-dimensional sequence: one label for each beat")
        if len(answer) != beats:
            raise BadAnswer(f"predict() returned {len(answer)} labels for {beats} beats")
        codes = {name: code for code, name in enumerate(self._classes)}
        for label in answer:
            if not isinstance(label, str) or label not in codes:
                raise BadAnswer(f"predict() returned {label!r:.40}, an unknown class; use {', '.join(codes)}")
        return Message("labels", arrays={"labels": np.array([codes[label] for label in answer], np.uint8)})
