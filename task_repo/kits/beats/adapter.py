"""Runs inside the worker: records from messages, and labels into replies."""

from types import ModuleType
from typing import Any

import numpy as np

from kits.beats.record import Record
from runtime.faults import BadAnswer
from runtime.fitting import FitPredictAdapter
from runtime.running.wire import Message


class Adapter(FitPredictAdapter[Record]):
    def __init__(self, submission: ModuleType, protocol: dict[str, Any], files: dict[str, int]) -> None:
        super().__init__(submission, protocol, files)
        self._classes = list(protocol["classes"])

    def _example(self, message: Message) -> Record:
        fields, arrays = message.fields, message.arrays
        labels = np.array(self._classes)[arrays["labels"]] if "labels" in arrays else None
        leads = tuple(fields["leads"])
        return Record(fields["name"], fields["fs"], leads, arrays["signal"], arrays["beats"], labels)

    def _reply(self, answer: Any, message: Message) -> Message:
        beats = len(message.arrays["beats"])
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
