"""Lean on the patient's own beats: each is drawn towards the median of those most like it."""

from typing import Any

import numpy as np
from scipy.ndimage import gaussian_filter1d, median_filter
from scipy.signal import find_peaks

BEFORE, AFTER = 100, 180  # samples around a beat
QRS = slice(BEFORE - 25, BEFORE + 25)
NEIGHBOURS = 25
OWN_SHARE = 0.2  # of what a beat does not have in common with its neighbours


def fit(train: list[Any]) -> None:
    return None


def find_beats(signal: Any) -> Any:
    band = gaussian_filter1d(signal, 2, axis=0) - gaussian_filter1d(signal, 6, axis=0)
    energy = gaussian_filter1d((band**2).sum(1), 6)
    beats, _ = find_peaks(energy, height=0.3 * np.percentile(energy, 98), distance=90)
    return beats[(beats >= BEFORE) & (beats < len(signal) - AFTER)]


def predict(model: None, noisy: Any) -> Any:
    wander = np.stack([median_filter(median_filter(lead, 73), 217) for lead in noisy.T], 1)
    level = noisy - wander
    beats, offsets = find_beats(level), np.arange(-BEFORE, AFTER)
    windows = level[beats[:, None] + offsets]
    shapes = np.diff(gaussian_filter1d(windows[:, QRS], 2, axis=1), axis=1).reshape(len(beats), -1)
    common, weight = np.zeros_like(level), np.full((len(level), 1), 0.01)
    taper = np.hanning(len(offsets))[:, None] ** 0.5
    for beat, shape in zip(beats, shapes, strict=True):
        alike = np.argsort(((shapes - shape) ** 2).sum(1))[:NEIGHBOURS]
        common[beat + offsets] += taper * np.median(windows[alike], axis=0)
        weight[beat + offsets] += taper
    rest = noisy - (common := common / weight)
    return common + rest.mean(0) + OWN_SHARE * gaussian_filter1d(rest - rest.mean(0), 1.5, axis=0)
