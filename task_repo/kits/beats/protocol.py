"""Fit, then predict record by record: the same steps for the judge and for the local scorer."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from kits.beats.record import Record
from runtime.fitting import Fitted
from runtime.running.trial import Trial
from runtime.running.wire import Arrays, Message


class FittedModel(Fitted[Record]):
    """A submission that a confined worker has trained on public records."""

    noun = "record"

    def __init__(self, trial: Trial, train: Iterable[Record]) -> None:
        self._classes = np.array(list(trial.protocol["classes"]))
        super().__init__(trial, train)

    def _rehearse(self, example: Record) -> None:
        self.predict(example.unlabelled("rehearsal"), public=True)

    def predict(self, record: Record, *, public: bool = False) -> NDArray[np.str_]:
        assert record.labels is None
        reply = self._worker.call(self._message("predict", record), len(record.beats), public=public)
        codes = reply.arrays.get("labels")
        # The adapter checks too, but the submission can rewrite the adapter.
        if (
            codes is None
            or codes.dtype != np.uint8
            or codes.shape != record.beats.shape
            or (codes >= len(self._classes)).any()
        ):
            raise self._worker.rejection(
                "predictions", "an answer is malformed", "not one class for each beat"
            )
        labels: NDArray[np.str_] = self._classes[codes]
        return labels

    def _message(self, kind: str, record: Record) -> Message:
        arrays: Arrays = {"signal": record.signal, "beats": record.beats}
        if record.labels is not None:
            arrays["labels"] = (record.labels[:, None] == self._classes).argmax(1).astype(np.uint8)
        return Message(kind, {"name": record.name, "fs": record.fs, "leads": record.leads}, arrays)
