"""Scaffold (Karimireddy et al., 2020): control variates cancel each hospital's drift from the others.

The variates follow the paper's option II. As there, hospitals count equally.
"""

from typing import Any

import numpy as np
from network import RATE, Array, Arrays, epoch, initial, mean, scores, steps

ROUNDS = 100
SEED = 0
SERVER_RATE = 1.0

_control: Arrays = {}


def start() -> Arrays:
    weights = initial(SEED)
    return {"weights": weights, "control": np.zeros_like(weights)}


def train(site: Any, shared: Arrays, round: int) -> Arrays:
    own = _control.get(site.name, np.zeros_like(shared["control"]))
    moved = epoch(shared["weights"], site, SEED, round, lambda _: shared["control"] - own) - shared["weights"]
    _control[site.name] = own - shared["control"] - moved / (steps(len(site.labels)) * RATE)
    return {"weights_change": moved, "control_change": _control[site.name] - own}


def aggregate(shared: Arrays, updates: list[Arrays], round: int) -> Arrays:
    return {
        "weights": shared["weights"] + SERVER_RATE * mean(updates, "weights_change"),
        "control": shared["control"] + mean(updates, "control_change"),
    }


def predict(shared: Arrays, signals: Array) -> Array:
    return scores(shared["weights"], signals)
