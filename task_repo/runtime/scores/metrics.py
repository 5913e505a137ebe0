"""The built-in metrics. Each gives NaN where it is undefined, as AUROC is without a positive."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Metric:
    """A task's own metric has only its `function`. A built-in one says which evidence suffices for it."""

    function: Callable[..., float]  # of the evidence's arrays, or of its totals by name
    of_counts: Callable[[Array], Floats] | None = None  # of (..., classes, 3); a value for each class, or one
    of_sums: Callable[[Mapping[str, Array]], Floats] | None = None
    of_label: Callable[[Array, Array], float] | None = None  # the score is the mean over the labels
    sums: tuple[str, ...] = ()  # those that `of_sums` reads

    @property
    def only_a_function(self) -> bool:
        return not (self.of_counts or self.of_sums or self.of_label)


def f1(counts: Array) -> Floats:
    """In per cent, of true positives, false positives and false negatives along the last axis.

    It is 0 where nothing is true or called.

    >>> f1(np.array([[3, 1, 1], [0, 0, 0]])).tolist()
    [75.0, 0.0]
    """
    hits, total = 200.0 * counts[..., 0], 2 * counts[..., 0] + counts[..., 1] + counts[..., 2]
    return np.asarray(hits / np.where(total > 0, total, 1))


def f1_macro(totals: Array) -> Floats:
    return np.asarray(f1(totals).mean(-1))


def f1_micro(totals: Array) -> Floats:
    return f1(totals.sum(-2))


def _scikit_learn(name: str, **options: Any) -> Callable[[Array, Array], float]:
    def function(true: Array, predicted: Array) -> float:
        import sklearn.metrics  # takes a second, and most scores do without it

        return 100 * float(getattr(sklearn.metrics, name)(true, predicted, **options))

    return function


def area_under_roc(true: Array, scores: Array) -> float:
    """The steps of `roc_auc_score` without its checks, which take most of a resample's time."""
    from sklearn.metrics import auc, roc_curve

    return 100 * float(auc(*roc_curve(true, scores)[:2])) if true.any() and not true.all() else math.nan


def _average_precision(true: Array, scores: Array) -> float:
    return _scikit_learn("average_precision_score")(true, scores) if true.any() else math.nan


def by_label(of_label: Callable[[Array, Array], float], true: Array, scores: Array) -> list[float]:
    labels = (each.reshape(len(each), math.prod(each.shape[1:])).T for each in (true, scores))
    return [of_label(*label) for label in zip(*labels, strict=True)]


def _ranking(of_label: Callable[[Array, Array], float]) -> Metric:
    def function(true: Array, scores: Array) -> float:
        defined = [value for value in by_label(of_label, true, scores) if not math.isnan(value)]
        return float(np.mean(defined)) if defined else math.nan

    return Metric(function, of_label=of_label)


def _quotient(function: Callable[..., float], above: str, below: str, power: float = 1) -> Metric:
    return Metric(
        function, of_sums=lambda totals: (totals[above] / totals[below]) ** power, sums=(above, below)
    )


METRICS = {
    "f1_macro": Metric(_scikit_learn("f1_score", average="macro", zero_division=0), of_counts=f1),
    "f1_micro": Metric(
        _scikit_learn("f1_score", average="micro", zero_division=0),
        of_counts=lambda totals: f1_micro(totals)[..., None],
    ),
    "accuracy": Metric(_scikit_learn("accuracy_score")),
    "auroc": _ranking(area_under_roc),
    "average_precision": _ranking(_average_precision),
    "mae": _quotient(lambda true, given: np.mean(np.abs(given - true)), "absolute_error", "count"),
    "rmse": _quotient(lambda true, given: np.mean((given - true) ** 2) ** 0.5, "squared_error", "count", 0.5),
    "ratio": _quotient(lambda numerator, denominator: numerator / denominator, "numerator", "denominator"),
}
