"""The task's metrics, in per cent. `labels` and `scores` are (recordings, labels)."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from public.labels import label_names

Floats = NDArray[np.float64]
Counts = NDArray[np.int64]


def tally(labels: NDArray[Any], scores: NDArray[Any], threshold: float) -> Counts:
    """(recordings, labels, 3): true positives, false positives and false negatives."""
    true, called = labels.astype(bool), scores >= threshold
    return np.stack([true & called, ~true & called, true & ~called], axis=-1).astype(np.int64)


def f1(counts: Counts) -> Floats:
    """Of counts along the last axis; 0 where nothing is true or called."""
    hits = 2 * counts[..., 0]
    return np.asarray(100 * hits / np.maximum(hits + counts[..., 1] + counts[..., 2], 1))


def average_precision(true: NDArray[Any], scores: NDArray[Any]) -> float:
    """For one label: the step-wise area under precision and recall; 0 if it has no positive."""
    if not true.any():
        return 0.0
    order = np.argsort(-scores.astype(float), kind="stable")
    last_of_ties = np.append(scores[order][1:] != scores[order][:-1], True)
    hits = np.cumsum(true[order], dtype=np.int64)[last_of_ties]
    precision = hits / (np.flatnonzero(last_of_ties) + 1)
    return float(100 * np.diff(hits, prepend=0) @ precision / hits[-1])


def average_precisions(labels: NDArray[Any], scores: NDArray[Any]) -> Floats:
    return np.array([average_precision(*columns) for columns in zip(labels.T, scores.T, strict=True)])


def headline(labels: NDArray[Any], scores: NDArray[Any], threshold: float) -> dict[str, float]:
    """`map` counts a label with no positive as 0, as the paper does; `map_present` leaves it out."""
    precisions = average_precisions(labels, scores)
    return {
        "mi_f1": float(f1(tally(labels, scores, threshold).sum((0, 1)))),
        "map": float(precisions.mean()),
        "map_present": float(precisions.sum() / max(1, labels.any(0).sum())),
    }


def long_tail(
    f1_by_label: Floats, present: NDArray[Any], training_positives: NDArray[Any], top_k: list[int]
) -> dict[str, Any]:
    """Over the labels present in the test set, ranked by training count and then by index."""
    order = np.argsort(-training_positives.astype(np.int64), kind="stable")
    ranked = f1_by_label[order[present[order]]]
    drops = {}
    for k in top_k:
        head, tail = ranked[:k].sum(), ranked[-k:].sum()
        drops[str(k)] = float(100 * (head - tail) / head) if head else 0.0
    return {"top_k_drop": drops, "f1_std": float(ranked.std()) if len(ranked) else 0.0}


def describe(
    labels: NDArray[Any], scores: NDArray[Any], training_positives: NDArray[Any], protocol: dict[str, Any]
) -> dict[str, Any]:
    """Everything that follows from the GLOBAL predictions."""
    f1_by_label = f1(tally(labels, scores, protocol["threshold"]).sum(0))
    columns = (label_names(protocol), labels.sum(0), f1_by_label, average_precisions(labels, scores))
    return {
        "global": headline(labels, scores, protocol["threshold"]),
        **long_tail(f1_by_label, labels.sum(0) > 0, training_positives, protocol["top_k"]),
        "recordings": len(labels),
        "per_label": [
            {"name": name, "positives": int(count), "f1": float(f1_score), "ap": float(ap)}
            for name, count, f1_score, ap in zip(*columns, strict=True)
        ],
    }
