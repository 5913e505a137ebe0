"""An alarm while the last few intervals between beats differ."""

from typing import Any

import numpy as np

SECONDS = 4
IRREGULAR = 0.07  # the intervals' deviation, as a share of their mean


def fit(train: list[tuple[Any, Any]], fs: int) -> None:
    return None


class Monitor:
    def __init__(self, model: None, fs: int) -> None:
        self.recent = np.zeros(SECONDS * fs)

    def step(self, block: Any) -> bool:
        self.recent = np.concatenate([self.recent, block])[-len(self.recent) :]
        intervals = np.diff(np.flatnonzero(np.diff((self.recent > 0.4).astype(int)) == 1))
        return bool(len(intervals) > 1 and intervals.std() > IRREGULAR * intervals.mean())
