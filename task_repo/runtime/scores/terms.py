"""How a metric reads one group's evidence: as terms, one for each class or label, whose mean is its score."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from ..faults import Fault
from .evidence import Answers, Counts, Evidence, Totals
from .metrics import Array, Floats, Metric, by_label

# From how often each draw holds each row, as (draws, rows), to (draws, terms) and where a term has its class.
Terms = Callable[[Array], tuple[Floats, Array]]


def _where_defined(values: Floats) -> tuple[Floats, Array]:
    return values, ~np.isnan(values)


def as_counts(true: Array, predicted: Array) -> Array:
    """(rows, classes, 3). Without a column for each label, the classes are all that are true or called."""
    if true.ndim == 1 or true.shape[1:] == (1,):
        classes = np.union1d(true, predicted)
        true, predicted = true.reshape(-1, 1) == classes, predicted.reshape(-1, 1) == classes
    elif true.shape != predicted.shape or true.ndim != 2 or not np.isin([true, predicted], (0, 1)).all():
        raise Fault("For F1, give a class for each row, or a column of 0 and 1 for each label.")
    true, predicted = true.astype(bool), predicted.astype(bool)
    return np.stack([true & predicted, ~true & predicted, true & ~predicted], -1)


def of_counts(counts: Array, function: Callable[[Array], Floats]) -> Terms:
    counts = counts.astype(float)

    def terms(times: Array) -> tuple[Floats, Array]:
        totals = np.tensordot(times.astype(float), counts, 1)
        values, present = function(totals), totals[..., 0] + totals[..., 2] > 0
        return values, present if values.shape == present.shape else present.any(-1, keepdims=True)

    return terms


def _of_sums(names: Sequence[str], sums: Array, metric: Metric) -> Terms:
    if lacking := [name for name in metric.sums if name not in names]:
        raise Fault(f"The metric needs the sum `{lacking[0]}`, but the evidence has {', '.join(names)}.")

    def terms(times: Array) -> tuple[Floats, Array]:
        totals = times.astype(float) @ sums
        if metric.of_sums:
            return _where_defined(metric.of_sums(dict(zip(names, totals.T, strict=True)))[:, None])
        named = (dict(zip(names, row, strict=True)) for row in totals)
        return _where_defined(np.array([[_own(metric, **each)] for each in named]))

    return terms


def _own(metric: Metric, *columns: Array, **totals: float) -> float:
    try:
        return float(metric.function(*columns, **totals))
    except (ArithmeticError, ValueError):  # how Python and its libraries say "undefined"
        return math.nan


def _of_rows(columns: Sequence[Array], metric: Metric) -> Terms:
    def values(times: Array) -> list[float]:
        drawn = [column.repeat(times, 0) for column in columns]
        if not metric.of_label:
            return [_own(metric, *drawn) if times.any() else math.nan]
        return by_label(metric.of_label, *drawn)

    return lambda draws: _where_defined(np.array([values(times) for times in draws]))


def terms_of(evidence: Evidence, columns: Sequence[Array], metric: Metric) -> Terms:
    """`columns` are the evidence's own, cut to the rows of one group."""
    if isinstance(evidence, Answers) and metric.of_counts:
        return of_counts(as_counts(*columns), metric.of_counts)
    if isinstance(evidence, Answers) and "count" in metric.sums:
        evidence = Totals.of_errors(zip(*columns, strict=True))
        columns = evidence.columns
    if isinstance(evidence, Counts) and metric.of_counts:
        return of_counts(columns[0], metric.of_counts)
    if isinstance(evidence, Totals):
        return _of_sums(list(evidence.sums), columns[0], metric)
    return _of_rows(columns, metric)
