"""FedInit (Sun et al., 2023): a hospital starts beyond the shared model, away from its own last one.

As in the paper, hospitals count equally.
"""

from typing import Any

from network import Array, Arrays, epoch, initial, mean, scores

ROUNDS = 100
SEED = 0
BETA = 0.01

_last: Arrays = {}


def start() -> Arrays:
    return {"weights": initial(SEED)}


def train(site: Any, shared: Arrays, round: int) -> Arrays:
    weights = shared["weights"]
    relaxed = weights + BETA * (weights - _last.get(site.name, weights))
    _last[site.name] = epoch(relaxed, site, SEED, round)
    return {"weights": _last[site.name]}


def aggregate(shared: Arrays, updates: list[Arrays], round: int) -> Arrays:
    return {"weights": mean(updates, "weights")}


def predict(shared: Arrays, signals: Array) -> Array:
    return scores(shared["weights"], signals)
