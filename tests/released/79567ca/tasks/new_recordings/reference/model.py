"""A linear model of the recording's median beat. The agent never gets this file."""

from typing import Any

import numpy as np
from scipy.signal import find_peaks
from sklearn.linear_model import RidgeCV


def features(recording: Any) -> Any:
    signal, fs = recording.signal - np.median(recording.signal, axis=0), recording.fs
    size = np.abs(signal).sum(1)
    beats, _ = find_peaks(size, height=0.6 * size.max(), distance=0.4 * fs)
    beats = beats if len(beats) else np.array([size.argmax()])
    samples = beats[:, None] + np.rint(np.arange(-0.2, 0.4, 0.02) * fs).astype(int)
    return np.median(signal[samples.clip(0, len(signal) - 1)], axis=0).ravel()


def fit(train: list[Any]) -> Any:
    model = RidgeCV(np.logspace(-2, 3, 11))
    return model.fit([features(each) for each in train], [each.target for each in train])


def predict(model: Any, recording: Any) -> Any:
    return model.predict([features(recording)])[0]
