"""An ensemble of small networks on clinical features, trained by exact federated gradient descent.

Each hospital sends the gradient of its summed loss, and the server takes one Adam step on their sum. That is
the step that pooled data would give, so it does not matter how the recordings are spread.
"""

from typing import Any

import numpy as np
from measures import Array, describe

Arrays = dict[str, Array]

ROUNDS = 200  # the first gathers the features' means and spreads
SEED = 0
LABELS, MEMBERS, HIDDEN = 20, 8, 48
RATE = 0.02
DECAY = 1.0  # a prior against the summed loss, so it weighs less as the data grows
SPARSITY = 16.0  # on each feature's weights as a group: most features say little
THRESHOLD = 0.35  # for F1, the best one lies near half the F1 that can be reached
CHUNK = 4096
PARAMETERS = ("lower", "lower_bias", "upper", "upper_bias")

_features: Arrays = {}  # at a hospital
_moments: dict[str, tuple[Array, Array]] = {}  # at the server


def _standardised(shared: Arrays, features: Array) -> Array:
    inputs: Array = np.clip((features - shared["mean"]) / shared["spread"], -4, 4)
    return inputs


def _forward(shared: Arrays, inputs: Array) -> tuple[Array, Array]:
    """Hidden activity and probabilities, each (members, recordings, units)."""
    hidden = np.maximum(inputs @ shared["lower"] + shared["lower_bias"], 0)
    return hidden, 0.5 + 0.5 * np.tanh((hidden @ shared["upper"] + shared["upper_bias"]) / 2)


def _gradients(shared: Arrays, inputs: Array, labels: Array) -> Arrays:
    hidden, chances = _forward(shared, inputs)
    errors = chances - labels
    below = errors @ shared["upper"].transpose(0, 2, 1) * (hidden > 0)
    return {
        "lower": inputs.T @ below,
        "lower_bias": below.sum(1, keepdims=True),
        "upper": hidden.transpose(0, 2, 1) @ errors,
        "upper_bias": errors.sum(1, keepdims=True),
    }


def _total(parts: list[Arrays]) -> Arrays:
    return {name: np.sum([part[name] for part in parts], axis=0) for name in parts[0]}


def _first_model(sums: Arrays) -> Arrays:
    random, mean = np.random.default_rng(SEED), sums["features"] / sums["size"]
    odds = (sums["positives"] + 0.5) / (sums["size"] - sums["positives"] + 0.5)
    model = {
        "mean": mean,
        "spread": np.sqrt(np.maximum(sums["squares"] / sums["size"] - mean**2, 1e-8)),
        "lower": random.normal(0, 0.5 * len(mean) ** -0.5, (MEMBERS, len(mean), HIDDEN)),
        "lower_bias": np.zeros((MEMBERS, 1, HIDDEN)),
        "upper": random.normal(0, 0.1, (MEMBERS, HIDDEN, LABELS)),
        "upper_bias": np.tile(np.log(odds), (MEMBERS, 1, 1)),
    }
    return {name: array.astype(np.float32) for name, array in model.items()}


def _adam_step(name: str, slope: Array, round: int) -> Array:
    first, second = _moments.get(name, (0 * slope, 0 * slope))
    first, second = _moments[name] = 0.9 * first + 0.1 * slope, 0.99 * second + 0.01 * slope**2
    rate = RATE * min(1, round / 10, 2 * (ROUNDS - round) / ROUNDS)
    step: Array = rate * first / (1 - 0.9**round) / (np.sqrt(second / (1 - 0.99**round)) + 1e-3)
    return step


def start() -> Arrays:
    return {}


def train(site: Any, shared: Arrays, round: int) -> Arrays:
    if round == 0:
        features = _features[site.name] = describe(site.signals)
        return {
            "size": np.array(len(features)),
            "features": features.sum(0, dtype=float),
            "squares": np.square(features, dtype=float).sum(0),
            "positives": site.labels.sum(0, dtype=int),
        }
    inputs = _standardised(shared, _features[site.name])
    chunks = (slice(first, first + CHUNK) for first in range(0, len(inputs), CHUNK))
    return _total([_gradients(shared, inputs[rows], site.labels[rows]) for rows in chunks])


def aggregate(shared: Arrays, updates: list[Arrays], round: int) -> Arrays:
    slopes, lower = _total(updates), shared.get("lower")
    if lower is None:
        return _first_model(slopes)
    slopes["lower"] += DECAY * lower + SPARSITY * lower / (
        np.linalg.norm(lower, axis=2, keepdims=True) + 0.01
    )
    slopes["upper"] += DECAY * shared["upper"]
    return shared | {name: shared[name] - _adam_step(name, slopes[name], round) for name in PARAMETERS}


def predict(shared: Arrays, signals: Array) -> Array:
    chances = _forward(shared, _standardised(shared, describe(signals)))[1].mean(0)
    scores: Array = np.interp(chances, [0, THRESHOLD, 1], [0, 0.5, 1])  # keeps their order, and so mAP
    return scores
