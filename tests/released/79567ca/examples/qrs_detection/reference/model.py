"""A forest says which peaks of the QRS band's energy are beats. The agent never gets this file."""

from typing import Any

import numpy as np
from scipy.ndimage import gaussian_filter1d, maximum_filter1d, median_filter
from scipy.signal import butter, find_peaks, sosfiltfilt
from sklearn.ensemble import RandomForestClassifier

BANDS_HZ = ((5, 20), (1, 6), (15, 45))
AROUND_SECONDS = (-0.2, -0.1, 0, 0.1, 0.2)


def candidates(signal: Any, fs: int) -> tuple[Any, Any]:
    """The peaks, and for each the energy around it against that of the nearby beats."""
    bands = [sosfiltfilt(butter(2, band, "bandpass", fs=fs, output="sos"), signal) for band in BANDS_HZ]
    sizes = [np.sqrt(gaussian_filter1d(band**2, 0.025 * fs)) + 1e-6 for band in bands]
    peaks, _ = find_peaks(sizes[0], distance=0.2 * fs)
    around = (peaks[:, None] + (np.array(AROUND_SECONDS) * fs).astype(int)).clip(0, len(signal) - 1)
    columns = []
    for size in sizes:
        usual = median_filter(maximum_filter1d(size, 2 * fs)[peaks], 25)
        columns += [size[around] / usual[:, None], size[peaks] / maximum_filter1d(size, int(0.8 * fs))[peaks]]
    return peaks, np.column_stack(columns)


def fit(train: Any, fs: int) -> Any:
    rows, is_beat = [], []
    for signal, beats in train:
        peaks, features = candidates(signal, fs)
        rows.append(features)
        is_beat.append(np.abs(peaks[:, None] - beats).min(1) < 0.1 * fs)
    forest = RandomForestClassifier(30, min_samples_leaf=3, max_samples=0.5, random_state=0)
    return forest.fit(np.concatenate(rows), np.concatenate(is_beat))


def predict(model: Any, signal: Any, fs: int) -> Any:
    peaks, features = candidates(signal, fs)
    return peaks[model.predict(features)]
