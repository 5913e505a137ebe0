"""One logistic regression for each label, on clinical findings, fitted by federated Newton steps.

Each hospital sends the gradient and curvature of its summed loss. A label of rhythm or conduction sees only
the findings that define it. Its absence counts as far as the hospital uses it when its criteria are met, so
not at all where it is never used. The other labels see every finding, and take every hospital at its word.
"""

from typing import Any

import numpy as np
from beats import Array
from features import read
from priors import CRITERIA, LABELS
from scipy.special import expit

Arrays = dict[str, Array]

ROUNDS = 12
SEED = 0  # nothing here is random, so every seed gives the same model
TRUST = 1.0  # the prior's precision around a criterion's first guess
DECAY = 1.0  # and around zero, for the other labels
THRESHOLD = 0.4  # for F1, the best one lies near half the F1 that can be reached
MAX_STEP = 2.0  # in log odds: a full Newton step can overshoot

FINDINGS = list(read(np.zeros((12, 5000))))
_DEFINED = np.array([label in CRITERIA for label in LABELS])

_inputs: Arrays = {}  # at a hospital


def _describe(signals: Array) -> Array:
    return np.nan_to_num([list(read(signal).values()) for signal in signals], posinf=0, neginf=0)


def _prior() -> tuple[Array, Array]:
    """Means and precisions, each (labels, findings). A huge precision holds a weight at zero."""
    means = np.zeros((len(LABELS), len(FINDINGS)))
    precisions = np.where(_DEFINED[:, None], 1e9, np.full_like(means, DECAY))
    means[:, FINDINGS.index("constant")], precisions[:, FINDINGS.index("constant")] = -3, 0.1
    for label, criteria in CRITERIA.items():
        at = LABELS.index(label), [FINDINGS.index(finding) for finding in criteria]
        means[at], precisions[at] = list(criteria.values()), TRUST
    return means, precisions


def start() -> Arrays:
    return {"weights": _prior()[0]}


def train(site: Any, shared: Arrays, round: int) -> Arrays:
    if site.name not in _inputs:
        _inputs[site.name] = _describe(site.signals)
    inputs = _inputs[site.name]
    expected = expit(inputs @ _prior()[0].T).sum(0)
    diligence = np.minimum(1, site.labels.sum(0) / expected)
    heeded = np.where(site.labels | ~_DEFINED, 1, diligence)
    chances = expit(inputs @ shared["weights"].T)
    variances = chances * (1 - chances) * heeded
    return {
        "gradient": ((chances - site.labels) * heeded).T @ inputs,
        "curvature": np.array([inputs.T * variance @ inputs for variance in variances.T]),
    }


def aggregate(shared: Arrays, updates: list[Arrays], round: int) -> Arrays:
    weights, (means, precisions) = shared["weights"], _prior()
    gradient = precisions * (weights - means) + sum(update["gradient"] for update in updates)
    curvature = precisions[:, None] * np.eye(len(FINDINGS)) + sum(update["curvature"] for update in updates)
    step = np.linalg.solve(curvature, gradient[..., None])[..., 0]
    return {"weights": weights - step / np.maximum(1, np.linalg.norm(step, axis=1, keepdims=True) / MAX_STEP)}


def predict(shared: Arrays, signals: Array) -> Array:
    chances = expit(_describe(signals) @ shared["weights"].T)
    scores: Array = np.interp(chances, [0, THRESHOLD, 1], [0, 0.5, 1])  # keeps their order, and so mAP
    return scores
