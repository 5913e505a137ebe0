"""Reference: boosted trees on patient-relative features, trained on real and altered records."""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING

import lightgbm
import numpy as np
from augment import altered
from features import Array, describe

if TYPE_CHECKING:
    from kits.beats.record import Record

CLASSES = np.array(["N", "S", "V", "F"])
COPIES = 4  # altered copies of each training record
FORESTS = 3
ROUNDS = 100
NORMALS_PER_RECORD = 350
NORMAL_WEIGHT = 0.25
USUAL_COUNTS = {"S": 200, "V": 200, "F": 100}  # a record with this many beats of a class weighs them 1
TWIN_SHARE = 0.75
# Small, randomised trees: with so few patients, larger ones learn the patients.
PARAMETERS = {
    "objective": "multiclass",
    "num_class": len(CLASSES),
    "learning_rate": 0.1,
    "num_leaves": 12,
    "min_data_in_leaf": 40,
    "feature_fraction": 0.25,
    "extra_trees": True,
    "lambda_l2": 10,
    "max_delta_step": 1.5,
    "max_bin": 63,
    "deterministic": True,
    "force_col_wise": True,
    "num_threads": 1,
    "verbose": -1,
}

Examples = tuple[Array, Array, Array]  # rows, class indices, weights


def examples(record: Record, place: int, copy: int) -> Examples:
    """Training rows from a record (copy 0) or from an altered copy of it."""
    random = np.random.default_rng([place, copy])
    signal, positions, labels = record.signal, record.beats, np.asarray(record.labels)
    if copy:
        signal, positions, labels = altered(signal, positions, labels, random)
    beats = describe(signal, positions)

    # Most N beats teach nothing: keep the early and odd ones more often, and weigh them back.
    interest = 1 + 6 * (beats.columns["rr_wide"] < -0.1) + 4 * (beats.columns["qrs_surprise"] > 1)
    normal = labels == "N"
    chance = np.where(
        normal, np.minimum(1, NORMALS_PER_RECORD * interest / max(1, interest[normal].sum())), 1
    )
    weights = NORMAL_WEIGHT / chance
    for name, usual in USUAL_COUNTS.items():  # so that no one patient defines a class
        members = labels == name
        weights[members] = min(3, np.sqrt(usual / max(1, members.sum())))
    keep = np.isin(labels, CLASSES) & (random.random(len(labels)) < chance)
    return beats.table()[keep], (labels[keep, None] == CLASSES).argmax(axis=1), weights[keep]


def grow(parts: list[Examples]) -> list[lightgbm.Booster]:
    rows, classes, weights = (np.concatenate(arrays) for arrays in zip(*parts, strict=True))
    data = lightgbm.Dataset(rows, classes, weight=weights, params=PARAMETERS)
    seeds = [{"feature_fraction_seed": seed, "extra_seed": seed} for seed in range(FORESTS)]
    return [lightgbm.train(PARAMETERS | seed, data, ROUNDS) for seed in seeds]


def fit(train: list[Record]) -> list[lightgbm.Booster]:
    with ThreadPoolExecutor(2) as pool:  # each job has its own seed, so their order does not matter
        jobs = [
            pool.submit(examples, record, place, copy)
            for place, record in enumerate(train)
            for copy in range(COPIES + 1)
            if len(record.beats)
        ]
    return grow([job.result() for job in jobs])


def predict(model: list[lightgbm.Booster], record: Record) -> list[str]:
    if not len(record.beats):
        return []
    beats = describe(record.signal, record.beats)
    rows = beats.table()
    chances = np.mean([np.asarray(forest.predict(rows, num_threads=1)) for forest in model], axis=0)
    # Beats of one shape and timing have one origin, so they vote together.
    chances = (1 - TWIN_SHARE) * chances + TWIN_SHARE * chances[beats.twins()].mean(axis=1)
    return [str(label) for label in CLASSES[chances.argmax(axis=1)]]
