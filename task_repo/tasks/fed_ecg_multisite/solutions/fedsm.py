"""FedSM (Xu et al., 2022): a shared model, a personal one for each hospital, and a selector among them.

The selector learns which hospital a recording resembles. When it is not sure, the shared model answers.
"""

import zlib
from typing import Any

import numpy as np
from features import describe, inputs_of
from network import (
    RATE,
    Array,
    Arrays,
    batches,
    epoch,
    gradient,
    initial,
    mean_by_size,
    outputs,
    shuffled,
    size,
    softmax,
)

ROUNDS = 101  # the roll call, then 100 of training
SEED = 0
LAMBDA = 0.5  # SoftPull: the share of a personal model that stays its own
GAMMA = 0.5  # how sure the selector must be


def start() -> Arrays:
    return {}


def _badge(site: Any) -> Array:
    return np.array(zlib.crc32(site.name.encode()))


def train(site: Any, shared: Arrays, round: int) -> Arrays:
    if round == 0:  # a roll call, as the selector needs one output for each hospital
        return {"badge": _badge(site)}
    own, selector = shared["badges"] == _badge(site), shared["selector"]
    for rows in batches(shuffled(site, SEED, round)):
        selector = selector - RATE * gradient(selector, inputs_of(site)[rows], own, softmax)
    return {
        "weights": epoch(shared["weights"], site, SEED, round),
        "personal": epoch(shared["personal"][own.argmax()], site, SEED, round),
        "selector": selector,
        "size": size(site),
    }


def soft_pull(personal: Array) -> Array:
    if len(personal) == 1:
        return personal
    others = (personal.sum(0) - personal) / (len(personal) - 1)
    pulled: Array = LAMBDA * personal + (1 - LAMBDA) * others
    return pulled


def aggregate(shared: Arrays, updates: list[Arrays], round: int) -> Arrays:
    if round == 0:
        return {
            "badges": np.array([update["badge"] for update in updates]),
            "weights": initial(SEED),
            "personal": np.array([initial(SEED)] * len(updates)),
            "selector": initial(SEED, outputs=len(updates)),
        }
    return {
        "badges": shared["badges"],
        "weights": mean_by_size(updates, "weights"),
        "personal": soft_pull(np.array([update["personal"] for update in updates])),
        "selector": mean_by_size(updates, "selector"),
    }


def predict(shared: Arrays, signals: Array) -> Array:
    inputs = describe(signals)
    resemblance = outputs(shared["selector"], inputs, softmax)
    personal = np.array([outputs(weights, inputs) for weights in shared["personal"]])
    chosen = personal[resemblance.argmax(1), np.arange(len(inputs))]
    return np.where(resemblance.max(1, keepdims=True) > GAMMA, chosen, outputs(shared["weights"], inputs))
