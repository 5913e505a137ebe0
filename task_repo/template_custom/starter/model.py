"""An alarm whenever one block holds many beats."""

from typing import Any

import numpy as np


def fit(train: list[tuple[Any, Any]], fs: int) -> None:
    return None


class Monitor:
    def __init__(self, model: None, fs: int) -> None:
        self.fs = fs

    def step(self, block: Any) -> bool:
        beats = np.count_nonzero(np.diff((block > 0.5).astype(int)) == 1)
        return bool(beats / len(block) * self.fs > 1.25)
