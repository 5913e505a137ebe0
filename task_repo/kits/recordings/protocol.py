"""Fit, then predict recording by recording: the same steps for the judge and for the local scorer."""

import dataclasses
import functools
import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kits.recordings.recording import Recording
from kits.recordings.targets import Targets
from runtime.faults import Fault
from runtime.parts import Part
from runtime.running.trial import Trial
from runtime.running.wire import Arrays, Message
from runtime.scores.conditions import CONDITIONS, Noise
from runtime.scores.evidence import Answers
from runtime.settings import Settings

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
        message = _message("predict", recording.hidden(name))
        return self._worker.answer(message, [math.prod(self._shape)], public=public).reshape(self._shape)


def conditions_of(subjects: Sequence[str], seed: Callable[[str], int]) -> list[str]:
    """Each recording's condition. The subjects are dealt out evenly, in the order of their seeds."""
    people = sorted(set(subjects), key=seed)
    dealt = {person: CONDITIONS[at % len(CONDITIONS)] for at, person in enumerate(people)}
    return [dealt[subject] for subject in subjects]


class Conditions:
    """Alters recordings of any rate, with a part that holds records of noise alone."""

    def __init__(self, noise: Part) -> None:
        self._noise = functools.cache(functools.partial(Noise, noise))

    def apply(self, recording: Recording, condition: str, seed: int) -> Recording:
        signal = self._noise(recording.fs).under(condition, recording.signal, seed)
        return dataclasses.replace(recording, signal=signal)


def evidence(
    settings: Settings,
    true: NDArray[Any],
    answers: NDArray[Any],
    subjects: Sequence[str],
    groups: Sequence[str] | None = None,
) -> Answers:
    """With the answers turned into decisions, if the task's metric takes those."""
    targets, metric = Targets.of(settings.protocol), settings.scale.metric or "f1_macro"
    if targets.kind == "regression" and metric in _OF_LABELS:
        raise Fault(f"task.yaml: {metric} cannot score a regression. Set score.metric to mae or rmse.")
    if metric in _OF_DECISIONS:
        return Answers(true.astype(int), (answers >= targets.threshold).astype(int), subjects, groups)
    return Answers(true, answers, subjects, groups)
