"""Check an evaluator's outcome, and score its evidence by the task's metric."""

import json
import math
import numbers
from dataclasses import dataclass
from typing import Any

import numpy as np

from runtime.evidence import Counts, Evidence, Outcome
from runtime.faults import Fault
from runtime.metrics import METRICS, Metric
from runtime.scale import BOUND, Scale
from runtime.scoring import Scorer
from runtime.settings import resolve

ROUNDING = 0.05  # of the least gain: how far an evaluator's own score may lie from its evidence's
_DECLARE = (
    "Declare the metric under `score` in task.yaml, and return `Outcome(evidence=...)` from the evaluator; "
    'or give `counts` whose F1, averaged as "macro" or "micro", is the score.'
)


@dataclass(frozen=True)
class Scored:
    score: float
    feedback: dict[str, Any]
    metrics: dict[str, Any]
    resamples: dict[str, Any] | None = None  # for paired gains
    unsupported: str | None = None  # why the score has no interval, and the fix


def _plain(content: object, name: str) -> dict[str, Any]:
    """As JSON gives it back, with NumPy's numbers and arrays as Python's."""

    def convert(value: object) -> object:
        if not isinstance(value, np.generic | np.ndarray):
            raise TypeError(f"it holds a {type(value).__name__}")
        return value.tolist()

    try:
        return dict(json.loads(json.dumps(content, allow_nan=False, default=convert)))
    except (TypeError, ValueError) as error:
        raise Fault(f"The evaluator's {name} must be a dict that JSON can hold, without NaN.") from error


def _evidence(outcome: Outcome) -> Evidence | None:
    """`counts` come first, as a task may have put its own into a kit's outcome."""
    if outcome.counts is None or outcome.counts is getattr(outcome.evidence, "counts", None):
        return outcome.evidence
    return Counts(outcome.counts, outcome.classes)


def _scorer(outcome: Outcome, name: str) -> Scorer:
    if (evidence := _evidence(outcome)) is None:
        raise Fault("The evaluator handed over no evidence.")
    metric = METRICS[name] if name in METRICS else Metric(resolve(name))
    if name in METRICS and isinstance(evidence, Counts) and not metric.of_totals:
        raise Fault(f"The metric {name} needs `Answers`, but the evaluator handed over `Counts`.")
    scorer = Scorer(evidence, metric)
    if math.isnan(scorer.score):
        raise Fault(f"The metric {name} is undefined on this cohort. Does each group have every class?")
    return scorer


def _resamples(scorer: Scorer, name: str) -> dict[str, Any]:
    def listed(scores: Any) -> list[float | None]:
        return [None if math.isnan(score) else score for score in scores.tolist()]

    found = {
        "scores": listed(scorer.resampled),
        "subjects": scorer.subjects,
        "left_out": listed(scorer.left_out),
    }
    if isinstance(scorer.evidence, Counts) and name in METRICS:  # these can be scored over fewer classes
        return found | {"tally": _plain({"metric": name, **vars(scorer.evidence)}, "evidence")}
    return found


def _checked(score: object, scale: Scale) -> float:
    low, high = (0, 100) if scale.percent else (-BOUND, BOUND)
    if not isinstance(score, numbers.Real) or not low <= float(score) <= high:
        raise Fault(
            f"The evaluator gave the score {score!r:.40}. It must be a number between {low:g} and {high:g}. "
            "For a score in another unit, declare it under `score` in task.yaml."
        )
    return round(float(score), 4)


def score_outcome(outcome: object, scale: Scale) -> Scored:
    if not isinstance(outcome, Outcome):
        raise Fault(f"The evaluator returned a {type(outcome).__name__}. It must return an `Outcome`.")
    feedback, metrics = _plain(outcome.feedback, "feedback"), _plain(outcome.metrics, "metrics")
    name = scale.metric or ("f1_macro" if outcome.average == "macro" else "f1_micro")
    stated = None if outcome.score is None else _checked(outcome.score, scale)
    try:
        scorer = _scorer(outcome, name)
        if stated is not None and abs(stated - scorer.score) > ROUNDING * scale.least_gain:
            raise Fault(f"The score {stated:g} is not the {name} of its evidence, which is {scorer.score:g}.")
    except Fault as fault:
        if stated is None:
            raise
        return Scored(stated, feedback, metrics, unsupported=f"{fault} {_DECLARE}")
    score = _checked(scorer.score, scale) if stated is None else stated
    return Scored(score, feedback, metrics | _plain(scorer.figures(), "classes"), _resamples(scorer, name))
