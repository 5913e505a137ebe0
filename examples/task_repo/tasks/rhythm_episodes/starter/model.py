"""An alarm while the intervals between the tallest peaks of the last ten seconds vary."""

from typing import Any

import numpy as np
from scipy.signal import find_peaks


def fit(train: list[tuple[Any, Any]], fs: int) -> None:
    return None


class Monitor:
    def __init__(self, model: None, fs: int) -> None:
        self.fs, self.recent = fs, np.empty(0)

    def step(self, block: Any) -> bool:
        self.recent = np.concatenate([self.recent, block])[-10 * self.fs :]
        level = self.recent - np.median(self.recent)
        intervals = np.diff(find_peaks(level, height=0.5 * level.max(), distance=0.25 * self.fs)[0])
        return bool(len(intervals) > 2 and intervals.std() > 0.1 * intervals.mean())
