"""Judge each beat against its own record's rhythm and usual shape. The agent never gets this file."""

from typing import Any

import numpy as np
from scipy.ndimage import median_filter
from sklearn.ensemble import RandomForestClassifier


def features(record: Any) -> Any:
    intervals = np.pad(np.diff(record.beats).astype(float), 1, mode="edge")
    relative = intervals / median_filter(intervals, 31)
    columns = [relative[:-1], relative[1:], intervals[:-1] / intervals[1:]]
    two_leads = record.signal[:, [0, min(1, len(record.leads) - 1)]]  # records differ in how many they have
    for start, stop in ((-90, -30), (-30, 40), (40, 160)):  # P wave, QRS, T wave
        windows = two_leads[record.beats[:, None] + np.arange(start, stop, 2)]
        windows = windows - windows.mean(1, keepdims=True)
        usual = np.median(windows, axis=0)
        distance = np.linalg.norm(windows - usual, axis=1)
        columns += [*(distance / (np.median(distance, axis=0) + 1e-6)).T]
        columns += [*(distance / (np.linalg.norm(usual, axis=0) + 1e-6)).T]
    return np.column_stack(columns)


def fit(train: list[Any]) -> Any:
    rows = np.concatenate([features(record) for record in train])
    labels = np.concatenate([record.labels for record in train])
    forest = RandomForestClassifier(40, min_samples_leaf=3, max_samples=0.5, n_jobs=-1, random_state=0)
    forest.fit(rows[labels != "Q"], labels[labels != "Q"])
    return forest.set_params(n_jobs=1)  # threads add up votes in any order, so a tie would fall either way


def predict(model: Any, record: Any) -> Any:
    return model.predict(features(record))
