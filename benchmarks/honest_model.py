"""A family of plain, untuned models for audit_verdicts.py, which sets the two constants below."""

from typing import Any

import numpy as np
from scipy.ndimage import median_filter

LEARNER = "logistic"
RELATIVE = False  # whether features are taken against the record's own rhythm and median beat


def features(record: Any) -> Any:
    intervals = np.pad(np.diff(record.beats) / record.fs, 1, mode="edge")
    shapes = record.signal[record.beats[:, None] + np.arange(-90, 162, 4)]
    shapes = shapes - np.median(shapes, axis=1, keepdims=True)
    if not RELATIVE:
        return np.column_stack([intervals[:-1], intervals[1:], shapes[:, ::2, 0]])
    local, overall = intervals / median_filter(intervals, 31), intervals / np.median(intervals)
    columns = [np.log(ratio) for ratio in (local[:-1], local[1:], overall[:-1], overall[1:])]
    for wave in np.split(shapes, [15, 33], axis=1):  # P, QRS, T
        usual = np.median(wave, axis=0)
        distance, size = np.linalg.norm(wave - usual, axis=1) + 1e-3, np.linalg.norm(usual, axis=0) + 1e-3
        similarity = (wave * usual).sum(1) / (np.linalg.norm(wave, axis=1) + 1e-3) / size
        columns += [*np.log(distance / np.median(distance, axis=0)).T, *similarity.T]
    return np.column_stack(columns)


def make_learner() -> Any:
    from lightgbm import LGBMClassifier
    from sklearn import discriminant_analysis, ensemble, linear_model, neural_network

    trees = {
        "n_estimators": 40,
        "min_samples_leaf": 5,
        "max_samples": 0.3,
        "bootstrap": True,
        "random_state": 0,
    }
    return {
        "logistic": linear_model.LogisticRegression(class_weight="balanced", max_iter=500),
        "discriminant": discriminant_analysis.LinearDiscriminantAnalysis(),
        "forest": ensemble.RandomForestClassifier(**trees),
        "boosting": LGBMClassifier(n_estimators=60, num_leaves=15, reg_lambda=5, n_jobs=1, verbose=-1),
        "perceptron": neural_network.MLPClassifier((32,), max_iter=15, random_state=0),
    }[LEARNER]


def fit(train: list[Any]) -> Any:
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    rows = np.concatenate([features(record) for record in train])
    labels = np.concatenate([record.labels for record in train])
    return make_pipeline(StandardScaler(), make_learner()).fit(rows[labels != "Q"], labels[labels != "Q"])


def predict(model: Any, record: Any) -> Any:
    return model.predict(features(record))
