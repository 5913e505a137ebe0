"""Fit, then predict recording by recording: the same steps for the judge and for the local scorer."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kits.recordings.recording import Recording
from kits.recordings.targets import Targets
from runtime.evidence import Answers
from runtime.faults import Fault
from runtime.settings import Settings
from runtime.trial import Trial
from runtime.wire import Arrays, Message

_OF_DECISIONS = ("f1_macro", "f1_micro", "accuracy")
_OF_LABELS = (*_OF_DECISIONS, "auroc", "average_precision")


def _message(kind: str, recording: Recording) -> Message:
    arrays: Arrays = {"signal": recording.signal}
    if recording.target is not None:
        arrays["target"] = np.array(recording.target, float).reshape(-1)
    return Message(kind, {"name": recording.name, "fs": recording.fs, "leads": recording.leads}, arrays)


class FittedModel:
    """A submission that a confined worker has trained on public recordings."""

    def __init__(self, trial: Trial, train: Iterable[Recording]) -> None:
        self._shape = Targets.of(trial.protocol).shape
        self._worker = trial.start()
        self._worker.stage = "in fit"
        first = None
        for recording in train:
            first = first or recording
            self._worker.call(_message("add", recording), public=True)
        self._worker.call(Message("fit"), public=True)
        if first:  # the last chance for a whole traceback from predict()
            self._worker.stage = "in a rehearsal of predict on a training recording"
            self.predict(first, "rehearsal", public=True)
        self._worker.stage = "in predict"

    def predict(self, recording: Recording, name: str, *, public: bool = False) -> NDArray[np.float64]:
        """The submission gets the recording under `name`, and without its target."""
        size = math.prod(self._shape)
        reply = self._worker.call(_message("predict", recording.hidden(name)), 8 * size, public=public)
        answer = reply.arrays.get("answer")
        # The adapter checks too, but the submission can rewrite the adapter.
        if (
            answer is None
            or answer.dtype != float
            or answer.shape != (size,)
            or not np.isfinite(answer).all()
        ):
            raise self._worker.rejection(
                "predictions", "an answer is malformed", f"not {size} finite numbers"
            )
        return answer.reshape(self._shape)


def evidence(
    settings: Settings, true: NDArray[Any], answers: NDArray[Any], subjects: Sequence[str]
) -> Answers:
    """With the answers turned into decisions, if the task's metric takes those."""
    targets, metric = Targets.of(settings.protocol), settings.scale.metric or "f1_macro"
    if targets.kind == "regression" and metric in _OF_LABELS:
        raise Fault(f"task.yaml: {metric} cannot score a regression. Set score.metric to mae or rmse.")
    if metric in _OF_DECISIONS:
        return Answers(true.astype(int), (answers >= targets.threshold).astype(int), subjects)
    return Answers(true, answers, subjects)
