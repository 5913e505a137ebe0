"""The floor: everyone gets the two commonest labels, whatever their ECG."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Arrays = dict[str, NDArray[Any]]

ROUNDS = 1


def start() -> Arrays:
    return {"positives": np.zeros(20)}


def train(site: Any, shared: Arrays, round: int) -> Arrays:
    return {"positives": site.labels.sum(0)}


def aggregate(shared: Arrays, updates: list[Arrays], round: int) -> Arrays:
    return {"positives": np.sum([update["positives"] for update in updates], axis=0)}


def predict(shared: Arrays, signals: NDArray[Any]) -> NDArray[Any]:
    scores = np.zeros((len(signals), 20))
    scores[:, np.argsort(shared["positives"], kind="stable")[-2:]] = 1
    return scores
