"""The task's metrics, in per cent. `labels` and `scores` are (recordings, labels)."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from public.labels import label_names
from runtime.scores.metrics import f1

Floats = NDArray[np.float64]

WELL_ATTESTED = 5  # positives. The F1 of a label with fewer is mostly luck


def tally(labels: NDArray[Any], scores: NDArray[Any], threshold: float) -> NDArray[np.int64]:
    """(recordings, labels, 3): true positives, false positives and false negatives."""
    true, called = labels.astype(bool), scores >= threshold
    return np.stack([true & called, ~true & called, true & ~called], axis=-1).astype(np.int64)


def at_new_hospital(protocol: dict[str, Any]) -> NDArray[np.bool_]:
    """Which labels count at a hospital that took no part in training."""
    return np.isin(label_names(protocol), protocol["rhythm_and_conduction"])


def average_precision(true: NDArray[Any], scores: NDArray[Any]) -> float:
    """Of one label; 0 if it has no positive. To import scikit-learn's would double a quick judging's time."""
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
    """Over the labels marked as present, ranked by training count and then by index."""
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
    attested = long_tail(f1_by_label, labels.sum(0) >= WELL_ATTESTED, training_positives, protocol["top_k"])
    return {
        "global": headline(labels, scores, protocol["threshold"]),
        **long_tail(f1_by_label, labels.sum(0) > 0, training_positives, protocol["top_k"]),
        **{f"{name}_min{WELL_ATTESTED}": measure for name, measure in attested.items()},
        "recordings": len(labels),
        "per_label": [
            {"name": name, "positives": int(count), "f1": float(f1_score), "ap": float(ap)}
            for name, count, f1_score, ap in zip(*columns, strict=True)
        ],
    }
