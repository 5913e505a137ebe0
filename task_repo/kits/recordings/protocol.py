"""Fit, then predict recording by recording: the same steps for the judge and for the local scorer."""

import dataclasses
import functools
import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kits.recordings.recording import Recording, Recordings
from kits.recordings.targets import Targets
from runtime.faults import Fault
from runtime.fitting import Fitted
from runtime.parts import Part
from runtime.running.trial import Trial
from runtime.running.wire import Arrays, Message
from runtime.scores.conditions import CONDITIONS, Noise
from runtime.scores.evidence import Answers
from runtime.settings import Settings

_OF_DECISIONS = ("f1_macro", "f1_micro", "accuracy")
_OF_LABELS = (*_OF_DECISIONS, "auroc", "average_precision")


class FittedModel(Fitted[Recording]):
    """A submission that a confined worker has trained on public recordings."""

    noun = "recording"

    def __init__(self, trial: Trial, train: Iterable[Recording]) -> None:
        self._shape = Targets.of(trial.protocol).shape
        super().__init__(trial, train)

    def _message(self, kind: str, recording: Recording) -> Message:
        arrays: Arrays = {"signal": recording.signal}
        if recording.target is not None:
            arrays["target"] = np.array(recording.target, float).reshape(-1)
        return Message(kind, {"name": recording.name, "fs": recording.fs, "leads": recording.leads}, arrays)

    def _rehearse(self, example: Recording) -> None:
        self.predict(example, "rehearsal", public=True)

    def predict(self, recording: Recording, name: str, *, public: bool = False) -> NDArray[np.float64]:
        """The submission gets the recording under `name`, and without its target."""
        message = self._message("predict", recording.hidden(name))
        return self._worker.answer(message, [math.prod(self._shape)], public=public).reshape(self._shape)


class UnderConditions:
    """A part's recordings as real use brings them. Its subjects are dealt out evenly among the conditions."""

    def __init__(self, recordings: Recordings, noise: Part, seed: Callable[[str], int]) -> None:
        people = sorted(set(recordings.subjects), key=seed)
        dealt = {person: CONDITIONS[at % len(CONDITIONS)] for at, person in enumerate(people)}
        self.conditions = [dealt[subject] for subject in recordings.subjects]
        self._recordings, self._seed = recordings, seed
        self._noise = functools.cache(functools.partial(Noise, noise))  # by rate

    def __getitem__(self, at: int) -> Recording:
        recording = self._recordings[at]
        signal = self._noise(recording.fs).under(self.conditions[at], recording.signal, self._seed(f"{at}"))
        return dataclasses.replace(recording, signal=signal)


def evidence(
    settings: Settings,
    true: NDArray[Any],
    answers: NDArray[Any],
    subjects: Sequence[str],
    groups: Sequence[str] | None = None,
) -> Answers:
    """With the answers turned into decisions, if the task's metric takes those."""
    targets, metric = Targets.of(settings.protocol), settings.scale.metric_name
    if targets.kind == "regression" and metric in _OF_LABELS:
        raise Fault(f"task.yaml: {metric} cannot score a regression. Set score.metric to mae or rmse.")
    if metric in _OF_DECISIONS:
        return Answers(true.astype(int), (answers >= targets.threshold).astype(int), subjects, groups)
    return Answers(true, answers, subjects, groups)
