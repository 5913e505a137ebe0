"""What an evaluator hands over for each subject. The score and all that goes with it follow from this."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ..faults import Fault
from .metrics import Array

LARGEST_ERROR = 1e100  # so that sums of squares stay finite; an answer that is NaN counts as this far off


def _rows(values: Array | Sequence[Array]) -> Array:
    try:
        return np.asarray(values)
    except ValueError:  # signals of unequal lengths
        rows = np.empty(len(values), object)
        for at, row in enumerate(values):
            rows[at] = row
        return rows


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
        true: (rows,), or (rows, labels) for several labels. For signals, an array of any shape in each row.
        predicted: The same shape. Scores for AUROC and average precision; decisions for F1 and accuracy.
        subjects: The person of each row. Intervals resample people. By default each row is one.
        groups: The group of each row. The score is then the mean of the groups' scores.

    >>> len(Answers(np.array([61, 70]), np.array([64.5, 66.0]), subjects=["p1", "p2"]).columns)
    2
    """

    true: Array | Sequence[Array]
    predicted: Array | Sequence[Array]
    subjects: Sequence[str] | None = None
    groups: Sequence[str] | None = None

    @property
    def columns(self) -> tuple[Array, ...]:
        return _rows(self.true), _rows(self.predicted)


@dataclass(frozen=True)
class Totals:
    """Evidence for a metric of sums, such as the pooled error of signals, or a ratio.

    Each sum is added up over the rows. A metric of the task's own gets the totals as keyword arguments.

    Args:
        sums: By name, one number for each row. The metric `ratio` needs `numerator` and `denominator`.
        subjects: The person of each row. Intervals resample people. By default each row is one.
        groups: The group of each row. The score is then the mean of the groups' scores.

    >>> Totals({"numerator": [7200, 7200], "denominator": [900, 1100]}, ["p1", "p2"]).columns[0].shape
    (2, 2)
    """

    sums: Mapping[str, Array | Sequence[float]]
    subjects: Sequence[str] | None = None
    groups: Sequence[str] | None = None

    @property
    def columns(self) -> tuple[Array, ...]:
        """One array, with a column for each sum."""
        try:
            sums = np.array(list(self.sums.values()), float).T
        except (ValueError, TypeError):
            sums = np.empty(0)
        if sums.ndim != 2 or not np.isfinite(sums).all():
            raise Fault("Each of the evidence's sums must be a list with one finite number for each row.")
        return (sums,)

    @classmethod
    def of_errors(
        cls,
        pairs: Iterable[tuple[Array, Array]],
        subjects: Sequence[str] | None = None,
        groups: Sequence[str] | None = None,
    ) -> "Totals":
        """What `mae` and `rmse` need, from each row's true and answered signal. It holds one at a time.

        >>> Totals.of_errors([(np.zeros(2), np.array([3.0, -4.0]))]).sums
        {'count': [2], 'absolute_error': [7.0], 'squared_error': [25.0]}
        """
        sums: dict[str, list[float]] = {"count": [], "absolute_error": [], "squared_error": []}
        for true, answer in pairs:
            if np.squeeze(true).shape != np.squeeze(answer).shape:
                raise Fault("An answer has another shape than its true value. Have the evaluator reject it.")
            with np.errstate(over="ignore", invalid="ignore"):
                errors = np.fmin(np.abs(np.ravel(answer).astype(float) - np.ravel(true)), LARGEST_ERROR)
            sums["count"].append(errors.size)
            sums["absolute_error"].append(float(errors.sum()))
            sums["squared_error"].append(float(errors @ errors))
        return cls(sums, subjects, groups)


Evidence = Counts | Answers | Totals


@dataclass(frozen=True)
class Outcome:
    """What an evaluator returns for a valid submission.

    Args:
        evidence: `Counts`, `Answers` or `Totals`. The judge computes the score from it, by the task's metric.
        feedback: All that the agent learns beside the score. Keep it coarse.
        metrics: Figures for maintainers, as JSON. The agent never gets them.

    >>> Outcome(evidence=Answers(np.array([61, 70]), np.array([64.5, 66.0]))).feedback
    {}
    """

    evidence: Evidence
    feedback: dict[str, Any] = field(default_factory=dict)
    metrics: dict[str, Any] = field(default_factory=dict)
