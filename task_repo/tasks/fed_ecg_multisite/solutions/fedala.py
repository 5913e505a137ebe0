"""FedALA (Zhang et al., 2023): a hospital learns, weight by weight, how much of the shared model to take.

It blends the output layer and copies the lower one. LOCAL is the blend, GLOBAL the shared model.
"""

from typing import Any

import numpy as np
from features import inputs_of
from network import (
    TOP,
    Array,
    Arrays,
    batches,
    epoch,
    gradient,
    initial,
    loss,
    mean_by_size,
    scores,
    shuffled,
    size,
)

ROUNDS = 100
SEED = 0
SAMPLE = 0.8  # the share of its recordings on which a hospital learns the blend
ETA = 1.0
WINDOW, SETTLED, MAX_EPOCHS = 10, 0.1, 100  # the first blend is trained until its loss varies this little

_local: Arrays = {}
_blend: Arrays = {}
_final: Arrays = {}


def start() -> Arrays:
    return {"weights": initial(SEED)}


def adapt(site: Any, weights: Array, round: int) -> Array:
    local, first = _local[site.name], site.name not in _blend
    blend, gap = _blend.setdefault(site.name, np.ones_like(weights)), weights - local
    sample = shuffled(site, SEED, round)[: max(1, int(SAMPLE * len(site.labels)))]
    inputs, losses = inputs_of(site), []
    for _ in range(MAX_EPOCHS if first else 1):
        for rows in batches(sample):
            slope = gradient(local + blend * gap, inputs[rows], site.labels[rows]) * gap
            blend[TOP:] = np.clip(blend[TOP:] - ETA * slope[TOP:], 0, 1)
        losses.append(loss(local + blend * gap, inputs[sample], site.labels[sample]))
        if len(losses) >= WINDOW and np.std(losses[-WINDOW:]) < SETTLED:
            break
    adapted: Array = local + blend * gap
    return adapted


def train(site: Any, shared: Arrays, round: int) -> Arrays:
    weights = adapt(site, shared["weights"], round) if round else shared["weights"]
    _local[site.name] = epoch(weights, site, SEED, round)
    return {"weights": _local[site.name], "size": size(site)}


def aggregate(shared: Arrays, updates: list[Arrays], round: int) -> Arrays:
    return {"weights": mean_by_size(updates, "weights")}


def predict(shared: Arrays, signals: Array) -> Array:
    return scores(shared["weights"], signals)


def predict_local(site: Any, shared: Arrays, signals: Array) -> Array:
    if site.name not in _final:  # once, however many batches come
        _final[site.name] = adapt(site, shared["weights"], ROUNDS)
    return scores(_final[site.name], signals)
