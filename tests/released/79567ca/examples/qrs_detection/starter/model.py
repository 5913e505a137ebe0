"""Peaks that rise to half of the signal's usual greatest height."""

from typing import Any

import numpy as np
from scipy.signal import find_peaks


def fit(train: Any, fs: int) -> None:
    return None


def predict(model: None, signal: Any, fs: int) -> Any:
    level = signal - np.median(signal)
    return find_peaks(level, height=0.5 * np.percentile(level, 99.5), distance=0.25 * fs)[0]
