"""Give each beat the class whose mean waveform is nearest."""

from typing import Any

import numpy as np


def waveforms(record: Any) -> Any:
    windows = record.signal[record.beats[:, None] + np.arange(-36, 37, 4), 0]
    return windows - windows.mean(1, keepdims=True)


def fit(train: list[Any]) -> dict[str, Any]:
    rows = np.concatenate([waveforms(record) for record in train])
    labels = np.concatenate([record.labels for record in train])
    return {name: rows[labels == name].mean(0) for name in set(labels) - {"Q"}}


def predict(model: dict[str, Any], record: Any) -> Any:
    distances = [((waveforms(record) - mean) ** 2).sum(1) for mean in model.values()]
    return np.array(list(model))[np.argmin(distances, axis=0)]
