"""Holds the labels, and hands each hidden signal over block by block."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from runtime.running.trial import Trial
from runtime.running.wire import Message
from runtime.running.worker import Worker
from runtime.scores.evidence import Counts, Outcome
from runtime.settings import Cohort


def alarms_on(worker: Worker, blocks: NDArray[Any]) -> NDArray[np.bool_]:
    """The next block leaves only once this one is answered, so no submission can see ahead."""
    worker.call(Message("begin"))
    return np.array([worker.answer(Message("step", arrays={"block": each}), ()) for each in blocks]) >= 0.5


def evaluate(trial: Trial, cohort: Cohort) -> Outcome:
    train, hidden, subjects = cohort.part("train"), cohort.part("hidden"), cohort.stored_subjects("hidden")
    worker, counts = trial.start(), []
    names = {"names": list(cohort.stored_subjects("train"))}
    is_the_agents_own = train.folder == cohort.part("public").folder
    arrays = {name: train.load(name) for name in train.arrays}
    worker.call(Message("fit", names, arrays), public=is_the_agents_own)
    for name in subjects:
        labels = hidden.load(f"{name}.labels")
        alarms = alarms_on(worker, hidden.load(f"{name}.signal").reshape(len(labels), -1))
        counts.append([[np.sum(alarms & labels), np.sum(alarms & ~labels), np.sum(~alarms & labels)]])
    return Outcome(evidence=Counts(np.array(counts), ["episode"], list(subjects.values())))
