"""Finds beats as they come, and raises the alarm while their intervals follow no pattern.

Bigeminy repeats after two beats and trigeminy after three, and single early beats do not move a median.
The span was chosen on the training records. The threshold was not, as only one of them fibrillates.
"""

from typing import Any

import numpy as np
from scipy.ndimage import uniform_filter1d
from scipy.signal import butter, find_peaks, sosfilt

SPAN = 80  # beats
THRESHOLD = 0.1  # the usual change of an interval, as a share of the intervals
KEPT_SECONDS = 6
SETTLED_SECONDS = 0.2  # a later peak may still be growing
SHORTEST_SECONDS = 0.25  # between two beats


def fit(train: list[tuple[Any, Any]], fs: int) -> None:
    return None


class Monitor:
    def __init__(self, model: None, fs: int) -> None:
        self.fs, self.seen = fs, 0
        self.filter = butter(2, (8, 20), "bandpass", fs=fs, output="sos")
        self.state = np.zeros((len(self.filter), 2))
        self.band = np.empty(0)
        self.beats = [-SHORTEST_SECONDS]  # in seconds

    def find_beats(self, block: Any) -> None:
        filtered, self.state = sosfilt(self.filter, block, zi=self.state)
        self.band = np.concatenate([self.band, np.abs(filtered)])[-KEPT_SECONDS * self.fs :]
        self.seen += len(block)
        energy = uniform_filter1d(self.band, self.fs // 10)
        peaks, _ = find_peaks(energy, height=0.3 * energy.max(), distance=SHORTEST_SECONDS * self.fs)
        for time in (self.seen - len(energy) + peaks) / self.fs:
            if self.beats[-1] + SHORTEST_SECONDS < time < self.seen / self.fs - SETTLED_SECONDS:
                self.beats.append(time)

    def irregularity(self) -> float:
        if len(intervals := np.diff(self.beats[-SPAN:])) < 8:
            return 0.0
        changes = (np.median(np.abs(intervals[lag:] - intervals[:-lag])) for lag in (1, 2, 3))
        return float(min(changes) / np.median(intervals))

    def step(self, block: Any) -> bool:
        self.find_beats(block)
        return self.irregularity() > THRESHOLD
