"""Score a submission on hidden recordings, holding one of them at a time."""

import hashlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kits.recordings.figures import describe
from kits.recordings.protocol import FittedModel, UnderConditions, evidence
from kits.recordings.recording import Recording, Recordings
from kits.recordings.targets import Targets
from runtime.faults import Fault
from runtime.judge.strips import strip
from runtime.running.trial import Trial
from runtime.scores.evidence import Outcome
from runtime.scores.scale import BOUND
from runtime.settings import Cohort, load_settings

STRIPS = 2
STRIP_SECONDS = 10


def _order(hidden: Recordings) -> list[int]:
    """By the signals alone. A table's order often follows its targets, and names can be looked up."""
    return sorted(range(len(hidden)), key=lambda at: hashlib.sha256(hidden.stored(at).signal.data).digest())


def _shown(recording: Recording, answer: NDArray[Any]) -> dict[str, Any]:
    return {
        "record": recording.name,
        "true": np.reshape(np.array(recording.target), -1),
        "answer": answer.reshape(-1).clip(-BOUND, BOUND),
        **strip(recording.signal, recording.fs, recording.leads, 0, STRIP_SECONDS),
    }


def evaluate(trial: Trial, cohort: Cohort) -> Outcome:
    """The whole evaluator of a `recordings` task. The agent learns the score and nothing else.

    With the cohort's option `conditions`, a third of the patients get the part `extra` as noise and a third
    lose a lead. The score is then the mean of the three groups' scores.
    """
    if "change" in cohort.options:  # else an audit would take unchanged recordings for changed ones
        raise Fault(f"task.yaml: cohorts.{cohort.name}.options.change: this kit changes nothing. Remove it.")
    targets, part = Targets.of(trial.protocol), cohort.part("hidden")
    model = FittedModel(trial, Recordings(cohort.part("train"), targets.keys.fs))
    hidden = Recordings(part, targets.keys.fs)
    served: Recordings | UnderConditions = hidden
    conditions = None
    if cohort.options.get("conditions"):
        served = UnderConditions(hidden, cohort.part("extra"), part.secret)
        conditions = served.conditions
    true, answers = hidden.targets, np.empty(hidden.targets.shape)
    for number, at in enumerate(_order(hidden)):
        answers[at] = model.predict(served[at], f"hidden-{number}")
    bounded = answers.clip(-BOUND, BOUND)
    wrongness = np.abs(bounded - true) if targets.kind == "regression" else bounded * (1 - 2 * true)
    worst = np.argsort(-wrongness.reshape(len(true), -1).sum(1), kind="stable")[:STRIPS]
    return Outcome(
        evidence=evidence(load_settings(), true, answers, hidden.subjects, conditions),
        metrics={
            "recordings": len(hidden),
            "target_kind": targets.kind,
            "threshold": targets.threshold,
            "per_target": describe(targets, true, answers),
            "strips": [_shown(served[at], answers[at]) for at in worst],
        },
    )
