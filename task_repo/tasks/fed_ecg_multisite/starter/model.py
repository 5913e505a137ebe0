"""FedAvg over logistic regression, on the heart's rhythm and each lead's height."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Arrays = dict[str, Array]

ROUNDS = 30
SEED = 0
LABELS, FEATURES = 20, 31
RATE, BATCH = 0.3, 32

_inputs: dict[str, Array] = {}  # a hospital's process lives through all rounds, so this is filled once


def describe(signal: Array) -> Array:
    """One recording's features, each scaled by a constant to lie near -1 to 1."""
    leads = signal.astype(np.float32).reshape(12, -1, 5).mean(2)  # 100 Hz
    slope = np.convolve((np.diff(leads) ** 2).sum(0), np.ones(8), "same")
    above = slope > 0.3 * np.percentile(slope, 98)
    onsets = np.flatnonzero(above[1:] & ~above[:-1])
    beats = onsets[np.diff(onsets, prepend=-100) > 25]
    intervals = np.diff(beats) / 100 if len(beats) > 2 else np.ones(2)
    rate, spread = 60 / np.median(intervals), intervals.std() / intervals.mean()
    rhythm = [
        (rate - 75) / 25,
        np.tanh((rate - 60) / 5),
        np.tanh((rate - 100) / 5),
        np.log(spread + 0.01) + 3,
        np.log(np.median(np.abs(np.diff(intervals))) + 0.01) + 3.5,
        4 * (1 - intervals.min() / np.median(intervals)),
    ]
    low, middle, high = np.percentile(leads, [0.5, 50, 99.5], axis=1)
    features: Array = np.clip([*rhythm, *(high - middle - 0.5), *(middle - low - 0.4), 1], -4, 4)
    return features


def probabilities(weights: Array, inputs: Array) -> Array:
    scores: Array = 0.5 + 0.5 * np.tanh(inputs @ weights / 2)  # the logistic function, without overflow
    return scores


def start() -> Arrays:
    weights = np.zeros((FEATURES, LABELS))
    weights[-1] = -2  # most labels are absent from most recordings
    return {"weights": weights}


def train(site: Any, shared: Arrays, round: int) -> Arrays:
    if site.name not in _inputs:
        _inputs[site.name] = np.array([describe(signal) for signal in site.signals])
    inputs, weights = _inputs[site.name], shared["weights"].copy()
    order = np.random.default_rng([SEED, round]).permutation(len(inputs))
    for first in range(0, len(order), BATCH):
        rows = order[first : first + BATCH]
        errors = probabilities(weights, inputs[rows]) - site.labels[rows]
        weights -= RATE * inputs[rows].T @ errors / BATCH
    return {"weights": weights, "recordings": np.array(len(inputs))}


def aggregate(shared: Arrays, updates: list[Arrays], round: int) -> Arrays:
    sizes = [update["recordings"] for update in updates]
    return {"weights": np.average([update["weights"] for update in updates], axis=0, weights=sizes)}


def predict(shared: Arrays, signals: Array) -> Array:
    return probabilities(shared["weights"], np.array([describe(signal) for signal in signals]))
