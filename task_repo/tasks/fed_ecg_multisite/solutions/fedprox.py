"""FedProx (Li et al., 2020): FedAvg, with MU/2 |w - shared|^2 added to each local loss."""

from typing import Any

from network import Array, Arrays, epoch, initial, mean_by_size, scores, size

ROUNDS = 100
SEED = 0
MU = 0.01


def start() -> Arrays:
    return {"weights": initial(SEED)}


def train(site: Any, shared: Arrays, round: int) -> Arrays:
    weights = epoch(shared["weights"], site, SEED, round, lambda local: MU * (local - shared["weights"]))
    return {"weights": weights, "size": size(site)}


def aggregate(shared: Arrays, updates: list[Arrays], round: int) -> Arrays:
    return {"weights": mean_by_size(updates, "weights")}


def predict(shared: Arrays, signals: Array) -> Array:
    return scores(shared["weights"], signals)
