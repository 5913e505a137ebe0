"""Ditto (Li et al., 2021): FedAvg, and at each hospital a personal model held near the shared one.

LOCAL is the personal model, which is never sent. GLOBAL is FedAvg's by design.
"""

from typing import Any

from network import Array, Arrays, epoch, initial, mean_by_size, scores, size

ROUNDS = 100
SEED = 0
LAMBDA = 0.01

_personal: Arrays = {}


def start() -> Arrays:
    return {"weights": initial(SEED)}


def train(site: Any, shared: Arrays, round: int) -> Arrays:
    weights = shared["weights"]
    personal = _personal.get(site.name, weights)
    _personal[site.name] = epoch(personal, site, SEED, round, lambda local: LAMBDA * (local - weights))
    return {"weights": epoch(weights, site, SEED, round), "size": size(site)}


def aggregate(shared: Arrays, updates: list[Arrays], round: int) -> Arrays:
    return {"weights": mean_by_size(updates, "weights")}


def predict(shared: Arrays, signals: Array) -> Array:
    return scores(shared["weights"], signals)


def predict_local(site: Any, shared: Arrays, signals: Array) -> Array:
    return scores(_personal[site.name], signals)
