"""The evidence and the figures around the score, from a confusion matrix: rows true, columns predicted."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from runtime.scores.conditions import CONDITIONS
from runtime.scores.evidence import Counts
from runtime.scores.metrics import f1, f1_macro

Matrix = NDArray[np.int64]


class Row(NamedTuple):
    """One record's answers, or those of its beats under one condition."""

    record: str
    subject: str
    condition: str
    matrix: Matrix


def confusion(true: NDArray[Any], predicted: NDArray[Any], classes: Sequence[str]) -> Matrix:
    called = [predicted == name for name in classes]
    return np.array([[np.sum((true == name) & calls) for calls in called] for name in classes], np.int64)


def rows_of(
    record: str,
    subject: str,
    true: NDArray[Any],
    predicted: NDArray[Any],
    classes: Sequence[str],
    conditions: NDArray[Any] | None = None,
) -> list[Row]:
    """One row for the record, or with its beats' `conditions` one for each of those."""
    if conditions is None:
        return [Row(record, subject, "", confusion(true, predicted, classes))]
    beats = {name: conditions == name for name in CONDITIONS}
    return [
        Row(record, subject, name, confusion(true[own], predicted[own], classes))
        for name, own in beats.items()
    ]


def tally(matrix: Matrix, classes: Sequence[str], scored: Sequence[str]) -> Matrix:
    """True positives, false positives and false negatives of each scored class.

    Beats of a class that is not scored count for nothing. Giving that class to a scored beat is a miss.
    """
    rows = [classes.index(name) for name in scored]
    hits = matrix[rows, rows]
    return np.stack([hits, matrix[rows][:, rows].sum(0) - hits, matrix[rows].sum(1) - hits], axis=1)


def _percent(part: float, whole: float) -> float:
    return float(100 * part / whole) if whole else 0.0


def f1_by_class(matrix: Matrix, classes: Sequence[str], scored: Sequence[str]) -> dict[str, float]:
    return dict(zip(scored, f1(tally(matrix, classes, scored)).tolist(), strict=True))


def score(matrix: Matrix, classes: Sequence[str], scored: Sequence[str]) -> float:
    return float(f1_macro(tally(matrix, classes, scored)))


def evidence(rows: Sequence[Row], classes: Sequence[str], scored: Sequence[str]) -> Counts:
    counts = np.array([tally(row.matrix, classes, scored) for row in rows])
    groups = [row.condition for row in rows]
    return Counts(counts, scored, [row.subject for row in rows], groups if any(groups) else None)


def describe(matrix: Matrix, classes: Sequence[str], scored: Sequence[str]) -> dict[str, Any]:
    counts, by_class = tally(matrix, classes, scored), f1_by_class(matrix, classes, scored)
    beats = int(counts[:, [0, 2]].sum())
    per_class = {
        name: {
            "beats": int(tp + fn),
            "f1": round(by_class[name], 4),
            "sensitivity": round(_percent(tp, tp + fn), 4),
            "positive_predictivity": round(_percent(tp, tp + fp), 4),
            "false_positive_rate": round(_percent(fp, beats - tp - fn), 4),
        }
        for name, (tp, fp, fn) in zip(scored, counts, strict=True)
    }
    accuracy = round(_percent(counts[:, 0].sum(), beats), 4)
    return {"confusion": matrix.tolist(), "accuracy": accuracy, "per_class": per_class}
