"""What an evaluator hands over for each subject. The score and all that goes with it follow from this."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from .metrics import Array


@dataclass(frozen=True)
class Counts:
    """Evidence for F1, where one row sums up many answers, such as the beats of a record.

    Args:
        counts: (rows, classes, 3): true positives, false positives and false negatives.
        classes: The name of each class.
        subjects: The person of each row. Intervals resample people. By default each row is one.
        groups: The group of each row. The score is then the mean of the groups' scores.

    >>> Counts(np.array([[[9, 1, 0], [0, 2, 0]]]), ["N", "V"], subjects=["p1"]).present
    ['N']
    """

    counts: Array
    classes: Sequence[str]
    subjects: Sequence[str] | None = None
    groups: Sequence[str] | None = None

    @property
    def columns(self) -> tuple[Array, ...]:
        return (np.asarray(self.counts),)

    @property
    def present(self) -> list[str]:
        """The classes that have a true member."""
        positives = np.asarray(self.counts)[..., [0, 2]].sum((0, 2))
        return [name for name, count in zip(self.classes, positives, strict=True) if count]

    def over(self, classes: Sequence[str]) -> "Counts":
        kept = [list(self.classes).index(name) for name in classes]
        return replace(self, counts=np.asarray(self.counts)[:, kept], classes=classes)


@dataclass(frozen=True)
class Answers:
    """Evidence for any metric: the true value and the submission's answer, row by row.

    Args:
        true: (rows,), or (rows, labels) for several labels.
        predicted: The same shape. Scores for AUROC and average precision; decisions for F1 and accuracy.
        subjects: The person of each row. Intervals resample people. By default each row is one.
        groups: The group of each row. The score is then the mean of the groups' scores.

    >>> len(Answers(np.array([61, 70]), np.array([64.5, 66.0]), subjects=["p1", "p2"]).columns)
    2
    """

    true: Array
    predicted: Array
    subjects: Sequence[str] | None = None
    groups: Sequence[str] | None = None

    @property
    def columns(self) -> tuple[Array, ...]:
        return np.asarray(self.true), np.asarray(self.predicted)


Evidence = Counts | Answers


@dataclass(frozen=True)
class Outcome:
    """What an evaluator returns for a valid submission.

    Args:
        evidence: `Counts` or `Answers`. The judge computes the score from it, by the task's metric.
        feedback: All that the agent learns beside the score. Keep it coarse.
        metrics: Figures for maintainers, as JSON. The agent never gets them.
        score: The evaluator's own figure, if it has one. It must follow from the evidence.
        counts, classes, average: The evidence for a "macro" or "micro" F1, with one subject in each row.

    >>> Outcome(evidence=Answers(np.array([61, 70]), np.array([64.5, 66.0]))).feedback
    {}
    """

    score: float | None = None
    feedback: dict[str, Any] = field(default_factory=dict)
    metrics: dict[str, Any] = field(default_factory=dict)
    counts: Array | None = None
    classes: Sequence[str] = ()
    average: str = "macro"
    evidence: Evidence | None = None
