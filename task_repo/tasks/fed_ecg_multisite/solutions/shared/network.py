"""The one model that all the methods share: a hidden layer over `features`, as a flat vector of weights."""

from collections.abc import Callable
from typing import Any

import numpy as np
from features import FEATURES, describe, inputs_of
from numpy.typing import NDArray

Array = NDArray[Any]
Arrays = dict[str, Array]

LABELS, HIDDEN = 20, 48
TOP = (FEATURES + 1) * HIDDEN  # where the output layer starts in the vector
RATE, BATCH = 0.3, 32  # plain SGD, one local epoch in a round


def initial(seed: int, outputs: int = LABELS) -> Array:
    random = np.random.default_rng(seed)
    lower = random.normal(0, FEATURES**-0.5, TOP)
    return np.concatenate([lower, random.normal(0, 0.1, HIDDEN * outputs), np.full(outputs, -2.0)])


def _with_ones(rows: Array) -> Array:
    return np.column_stack([rows, np.ones(len(rows))])


def _forward(weights: Array, inputs: Array) -> tuple[Array, Array]:
    hidden = _with_ones(np.maximum(_with_ones(inputs) @ weights[:TOP].reshape(-1, HIDDEN), 0))
    return hidden, hidden @ weights[TOP:].reshape(HIDDEN + 1, -1)


def sigmoid(logits: Array) -> Array:
    chances: Array = 0.5 + 0.5 * np.tanh(logits / 2)
    return chances


def softmax(logits: Array) -> Array:
    odds = np.exp(logits - logits.max(1, keepdims=True))
    chances: Array = odds / odds.sum(1, keepdims=True)
    return chances


def outputs(weights: Array, inputs: Array, link: Callable[[Array], Array] = sigmoid) -> Array:
    return link(_forward(weights, inputs)[1])


def scores(weights: Array, signals: Array) -> Array:
    return outputs(weights, describe(signals))


def loss(weights: Array, inputs: Array, targets: Array) -> float:
    """Binary cross-entropy, summed over labels and averaged over recordings."""
    logits = _forward(weights, inputs)[1]
    return float((np.logaddexp(0, logits) - targets * logits).sum(1).mean())


def gradient(
    weights: Array, inputs: Array, targets: Array, link: Callable[[Array], Array] = sigmoid
) -> Array:
    """Of the cross-entropy that belongs to `link`."""
    hidden, logits = _forward(weights, inputs)
    errors = (link(logits) - targets) / len(inputs)
    below = errors @ weights[TOP:].reshape(HIDDEN + 1, -1)[:-1].T * (hidden[:, :-1] > 0)
    return np.concatenate([(_with_ones(inputs).T @ below).ravel(), (hidden.T @ errors).ravel()])


def steps(recordings: int) -> int:
    return -(-recordings // BATCH)


def batches(rows: Array) -> list[Array]:
    """Of nearly equal size: a last batch of one recording would be a step of pure noise."""
    return np.array_split(rows, steps(len(rows)))


def shuffled(site: Any, seed: int, round: int) -> Array:
    return np.random.default_rng([seed, round]).permutation(len(site.labels))


def epoch(
    weights: Array, site: Any, seed: int, round: int, pull: Callable[[Array], Array] | None = None
) -> Array:
    """One pass of SGD over a hospital's recordings. `pull` adds a method's own term to each gradient."""
    for rows in batches(shuffled(site, seed, round)):
        slope = gradient(weights, inputs_of(site)[rows], site.labels[rows])
        weights = weights - RATE * (slope + pull(weights) if pull else slope)
    return weights


def size(site: Any) -> Array:
    return np.array(len(site.labels))


def mean(updates: list[Arrays], name: str) -> Array:
    average: Array = np.mean([update[name] for update in updates], axis=0)
    return average


def mean_by_size(updates: list[Arrays], name: str) -> Array:
    sizes = [update["size"] for update in updates]
    average: Array = np.average([update[name] for update in updates], axis=0, weights=sizes)
    return average
