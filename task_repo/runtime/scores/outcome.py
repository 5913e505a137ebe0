"""Check an evaluator's outcome, and score its evidence by the task's metric."""

import json
import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from runtime.faults import Fault
from runtime.scores.evidence import Answers, Counts, Evidence, Outcome, Totals
from runtime.scores.metrics import METRICS, Metric
from runtime.scores.scale import ABSENT_CLASS, BOUND, Scale
from runtime.scores.scorer import Scorer
from runtime.settings import resolve


@dataclass(frozen=True)
class Score:
    score: float
    feedback: dict[str, Any]
    metrics: dict[str, Any]
    resamples: dict[str, Any]  # for paired gains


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


def _require_suitable(evidence: Evidence, name: str) -> None:
    metric, kind = METRICS[name], type(evidence).__name__
    suitable = {"Answers": name != "ratio", "Counts": metric.of_counts, "Totals": metric.of_sums}
    if not suitable.get(kind, True):
        needed = next(other for other in suitable if suitable[other])
        raise Fault(f"The metric {name} needs `{needed}`, but the evaluator handed over `{kind}`.")


def _undefined_for_any_answer(evidence: Evidence, metric: Metric) -> bool:
    if not isinstance(evidence, Answers):
        return not metric.only_a_function  # only a task's own function can trip over a submission's sums
    return bool(Scorer(replace(evidence, predicted=evidence.true), metric).undefined_groups)


def scorer_of(evidence: Evidence, scale: Scale) -> Scorer:
    """The one way from evidence to a score, for the judge and for every local scorer."""
    if not isinstance(evidence, Evidence):
        raise Fault(
            "The evaluator handed over no evidence. Give its `Outcome` `Counts`, `Answers` or `Totals`."
        )
    name = scale.metric_name
    if name in METRICS:
        _require_suitable(evidence, name)
    metric = METRICS[name] if name in METRICS else Metric(resolve(name))
    scorer = Scorer(evidence, metric, scale, undefined=scale.worst)
    if scorer.undefined_groups and _undefined_for_any_answer(evidence, metric):
        raise Fault(
            f"The metric {name} is undefined on this cohort, even for the true answers. Does each group have "
            "every class, and does the metric take the evidence's shapes?"
        )
    return scorer


def _refuse_absent_classes(scorer: Scorer, name: str) -> None:
    """Such a class has an F1 of 0 for the right answer and for any other."""
    evidence = scorer.evidence
    if name != "f1_macro" or isinstance(evidence, Totals):
        return
    if isinstance(evidence, Counts):
        members, classes = evidence.columns[0][..., [0, 2]].sum(-1), list(evidence.classes)
    elif (members := evidence.columns[0]).ndim == 2:
        classes = [f"number {number}" for number in range(1, members.shape[1] + 1)]
    else:  # its classes are those that occur
        return
    groups = np.array([""] * len(members) if evidence.groups is None else evidence.groups)
    for group in np.unique(groups):
        if absent := [
            each for each, count in zip(classes, members[groups == group].sum(0), strict=True) if not count
        ]:
            fault = Fault(ABSENT_CLASS)
            fault.add_note(
                f"It is the class {absent[0]}{f', in the group {group}' if group else ''}. Check its "
                "spelling, leave it out of the score, or give the hidden part more patients."
            )
            raise fault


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


def _checked(score: float, scale: Scale) -> float:
    low, high = (0, 100) if scale.percent else (-BOUND, BOUND)
    if not low <= score <= high:
        raise Fault(
            f"The metric gave the score {score:g}. It must lie between {low:g} and {high:g}. "
            "For a score in another unit, declare it under `score` in task.yaml."
        )
    return scale.rounded(score)


def score_outcome(outcome: object, scale: Scale) -> Score:
    if not isinstance(outcome, Outcome):
        raise Fault(f"The evaluator returned a {type(outcome).__name__}. It must return an `Outcome`.")
    feedback, metrics = _plain(outcome.feedback, "feedback"), _plain(outcome.metrics, "metrics")
    name, scorer = scale.metric_name, scorer_of(outcome.evidence, scale)
    _refuse_absent_classes(scorer, name)
    if scorer.undefined_groups:
        message = f"The metric {name} is undefined for its answers, which counts as {scale.worst:g}."
        metrics["flags"] = [*metrics.get("flags", []), {"id": "undefined_metric", "message": message}]
    score = _checked(scorer.score, scale)
    return Score(score, feedback, metrics | _plain(scorer.figures(), "classes"), _resamples(scorer, name))
