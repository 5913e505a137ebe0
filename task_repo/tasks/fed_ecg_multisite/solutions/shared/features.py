"""A recording as a few numbers: its rhythm and its median beat. Constants scale them to about -1 to 1."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

LEADS = [0, 1, 6, 7, 8, 9, 10, 11]  # the other four follow from I and II
BEAT = np.arange(-30, 42)  # at 100 Hz, around the QRS
SEGMENTS = np.array([0, 6, 10, 14, 18, 22, 26, 28, 30, 32, 34, 37, 42, 52, 62, 72])  # finest in the QRS
FEATURES = 10 + len(LEADS) * (len(SEGMENTS) + 1)

_cache: dict[str, Array] = {}


def _find_beats(leads: Array) -> Array:
    slope = np.convolve((np.gradient(leads, axis=1) ** 2).sum(0), np.hanning(13), "same")
    highest = np.lib.stride_tricks.sliding_window_view(np.pad(slope, 25), 51).max(1)
    beats = np.flatnonzero((slope == highest) & (slope > 0.2 * np.percentile(slope, 97)))
    return beats if len(beats) > 3 else np.arange(50, len(slope), 100)


def _describe_one(signal: Array) -> Array:
    leads = signal[LEADS].astype(np.float32).reshape(len(LEADS), -1, 5).mean(2)
    beats = _find_beats(leads)
    windows = leads.take(beats[:, None] + BEAT, axis=1, mode="clip")
    windows -= np.median(windows, axis=2, keepdims=True)
    median = np.median(windows, axis=1)
    intervals = np.diff(beats) / 100
    rate, usual = 60 / intervals.mean(), np.median(intervals)
    unlikeness = np.abs(windows - median[:, None]).mean((0, 2)) / (np.abs(median).mean() + 1e-3)
    rhythm = [
        (rate - 75) / 25,
        *np.tanh((rate - np.array([60, 100])) / 4),
        np.log(intervals.std() / usual + 0.01) + 3,
        np.log(np.median(np.abs(np.diff(intervals))) / usual + 0.01) + 3.3,
        4 * (1 - intervals.min() / usual),
        2 * (intervals.max() / usual - 1),
        *(np.log(np.percentile(unlikeness[1:-1], [50, 100]) + 0.01) + 1),
        np.log(median[1, 5:23].std() + 0.003) + 3.5,  # the P wave in lead II
    ]
    shape = np.add.reduceat(median, SEGMENTS[:-1], axis=1) / np.diff(SEGMENTS)
    heights = np.concatenate([median.max(1) - 0.8, median.min(1) + 0.4])
    features: Array = np.clip([*rhythm, *np.arcsinh(3 * shape).ravel() / 2, *heights], -4, 4)
    return features


def describe(signals: Array) -> Array:
    return np.array([_describe_one(signal) for signal in signals])


def inputs_of(site: Any) -> Array:
    """Computed once, since a hospital's process lives through all rounds."""
    if site.name not in _cache:
        _cache[site.name] = describe(site.signals)
    return _cache[site.name]
