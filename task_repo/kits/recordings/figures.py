"""The figures around the score, target by target."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kits.recordings.targets import Targets
from runtime.scores.metrics import area_under_roc
from runtime.scores.scale import BOUND

BANDS = 5


def _errors(true: NDArray[Any], answers: NDArray[Any]) -> dict[str, float]:
    errors = answers.clip(-BOUND, BOUND) - true
    return {"recordings": len(true), "mae": np.abs(errors).mean(), "bias": errors.mean()}


def _bands(true: NDArray[Any], answers: NDArray[Any]) -> list[dict[str, Any]]:
    band = np.searchsorted(np.quantile(true, np.arange(1, BANDS) / BANDS), true)
    members = [band == each for each in np.unique(band)]
    return [{"from": true[m].min(), "to": true[m].max(), **_errors(true[m], answers[m])} for m in members]


def _label(true: NDArray[Any], answers: NDArray[Any], threshold: float) -> dict[str, Any]:
    called, positive = answers >= threshold, true == 1
    auroc = area_under_roc(true, answers)
    return {
        "positives": int(positive.sum()),
        "negatives": int((~positive).sum()),
        "auroc": None if math.isnan(auroc) else round(auroc, 4),
        "true_positives": int((called & positive).sum()),
        "true_negatives": int((~called & ~positive).sum()),
    }


def describe(targets: Targets, true: NDArray[Any], answers: NDArray[Any]) -> list[dict[str, Any]]:
    if targets.kind == "regression":
        return [{"name": targets.columns[0], **_errors(true, answers), "bands": _bands(true, answers)}]
    columns = zip(
        targets.columns, true.reshape(len(true), -1).T, answers.reshape(len(true), -1).T, strict=True
    )
    return [{"name": name, **_label(own, given, targets.threshold)} for name, own, given in columns]
