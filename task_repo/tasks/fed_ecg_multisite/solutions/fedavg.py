"""FedAvg (McMahan et al., 2017): local SGD, then an average weighted by training size."""

from typing import Any

from network import Array, Arrays, epoch, initial, mean_by_size, scores, size

ROUNDS = 100
SEED = 0


def start() -> Arrays:
    return {"weights": initial(SEED)}


def train(site: Any, shared: Arrays, round: int) -> Arrays:
    return {"weights": epoch(shared["weights"], site, SEED, round), "size": size(site)}


def aggregate(shared: Arrays, updates: list[Arrays], round: int) -> Arrays:
    return {"weights": mean_by_size(updates, "weights")}


def predict(shared: Arrays, signals: Array) -> Array:
    return scores(shared["weights"], signals)
