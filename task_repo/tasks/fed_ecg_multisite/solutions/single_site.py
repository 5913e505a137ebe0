"""No federation: each hospital trains alone. LOCAL is its own model, GLOBAL the largest hospital's."""

from typing import Any

from network import Array, Arrays, epoch, initial, scores, size

ROUNDS = 100
SEED = 0

_own: Arrays = {}


def start() -> Arrays:
    return {"weights": initial(SEED)}


def train(site: Any, shared: Arrays, round: int) -> Arrays:
    _own[site.name] = epoch(_own.get(site.name, shared["weights"]), site, SEED, round)
    return {"weights": _own[site.name], "size": size(site)}


def aggregate(shared: Arrays, updates: list[Arrays], round: int) -> Arrays:
    return {"weights": max(updates, key=lambda update: int(update["size"]))["weights"]}


def predict(shared: Arrays, signals: Array) -> Array:
    return scores(shared["weights"], signals)


def predict_local(site: Any, shared: Arrays, signals: Array) -> Array:
    return scores(_own[site.name], signals)
