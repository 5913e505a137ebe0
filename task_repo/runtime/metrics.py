"""The built-in metrics. Each gives NaN where it is undefined, as AUROC is without a positive."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Floats = NDArray[np.float64]
Direction = Literal["maximize", "minimize"]


@dataclass(frozen=True)
class Metric:
    function: Callable[..., float]  # of the true values and the answers
    direction: Direction = "maximize"
    percent: bool = True
    of_totals: Callable[[Array], Floats] | None = None  # of (..., classes, 3) counts, if they suffice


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


def _scikit_learn(name: str, scale: float = 100, **options: Any) -> Callable[[Array, Array], float]:
    def function(true: Array, predicted: Array) -> float:
        import sklearn.metrics  # takes a second, and F1 from counts does without it

        return scale * float(getattr(sklearn.metrics, name)(true, predicted, **options))

    return function


def _area_under_roc(true: Array, scores: Array) -> float:
    """The steps of `roc_auc_score` without its checks, which take most of a resample's time."""
    from sklearn.metrics import auc, roc_curve

    return 100 * float(auc(*roc_curve(true, scores)[:2]))


def _ranking(of_label: Callable[[Array, Array], float], *, needs_negative: bool) -> Callable[..., float]:
    """The mean over those labels for which the metric is defined."""

    def function(true: Array, predicted: Array) -> float:
        labels = zip(true.reshape(len(true), -1).T, predicted.reshape(len(true), -1).T, strict=True)
        scores = [of_label(t, p) for t, p in labels if t.any() and not (needs_negative and t.all())]
        return float(np.mean(scores)) if scores else math.nan

    return function


METRICS = {
    "f1_macro": Metric(_scikit_learn("f1_score", average="macro", zero_division=0), of_totals=f1_macro),
    "f1_micro": Metric(_scikit_learn("f1_score", average="micro", zero_division=0), of_totals=f1_micro),
    "accuracy": Metric(_scikit_learn("accuracy_score")),
    "auroc": Metric(_ranking(_area_under_roc, needs_negative=True)),
    "average_precision": Metric(_ranking(_scikit_learn("average_precision_score"), needs_negative=False)),
    "mae": Metric(_scikit_learn("mean_absolute_error", 1), "minimize", percent=False),
    "rmse": Metric(_scikit_learn("root_mean_squared_error", 1), "minimize", percent=False),
}
