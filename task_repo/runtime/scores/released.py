"""Evaluators that state their own score and `counts`, as the first ones did. Nothing else knows of that."""

import dataclasses

import numpy as np

from runtime.scores.evidence import Counts, Evidence, Outcome
from runtime.scores.metrics import METRICS
from runtime.scores.scale import Scale
from runtime.scores.scorer import Scorer


def evidence_of(outcome: Outcome) -> Evidence | None:
    """Other `counts` come first, as a task may have put its own into a kit's outcome."""
    evidence = outcome.evidence
    if outcome.counts is None or (
        isinstance(evidence, Counts) and np.array_equal(outcome.counts, evidence.counts)
    ):
        return evidence
    return Counts(outcome.counts, outcome.classes)


def metric_name(outcome: Outcome, scale: Scale) -> str:
    return scale.metric or ("f1_macro" if outcome.average == "macro" else "f1_micro")


def with_stated_fields(outcome: Outcome, scale: Scale) -> Outcome:
    """A kit's outcome, for a task that builds its own from the `score`, `counts` and `classes` of that."""
    evidence = outcome.evidence
    assert isinstance(evidence, Counts)
    score = Scorer(evidence, METRICS["f1_macro"]).score if metric_name(outcome, scale) == "f1_macro" else None
    return dataclasses.replace(outcome, score=score, counts=evidence.counts, classes=evidence.classes)
