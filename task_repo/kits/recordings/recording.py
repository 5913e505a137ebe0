"""A recording as a submission sees it, and how recordings are read from a prepared part."""

import dataclasses
from collections.abc import Iterator
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

from runtime.parts import Part

MAX_RATIO_TERM = 1000  # the resampling filter is 20 times as long


@dataclasses.dataclass  # not frozen, so that a submission may write `recording.signal -= baseline`
class Recording:
    """What `fit` and `predict` are given in a `recordings` task.

    Attributes:
        name: Its name in training. A hidden recording's says nothing.
        fs: Samples a second.
        leads: The leads' names.
        signal: float32, (samples, leads), in millivolts.
        target: A number, 0 or 1, or an array with 0 or 1 for each label. `None` when it is hidden.

    >>> Recording("a", 500, ("I", "II"), np.zeros((5000, 2), np.float32), 61.0).hidden("b").target is None
    True
    """

    name: str
    fs: float
    leads: tuple[str, ...]
    signal: NDArray[np.float32]
    target: float | NDArray[np.float64] | None

    def hidden(self, name: str) -> "Recording":
        return dataclasses.replace(self, name=name, target=None)


class Recordings:
    """A part's recordings, by position. Their signals are mapped from the disk, and are read-only.

    With `fs`, a recording at another rate is resampled when it is asked for.

    Attributes:
        names: Each recording's name.
        subjects: Each recording's patient.
        targets: (recordings,), or (recordings, labels).
    """

    def __init__(self, part: Part, fs: float | None = None) -> None:
        self.names: list[str] = part.info["names"]
        self.subjects: list[str] = part.info["subjects"]
        self.targets = part.load("targets")
        self._fs, self._layouts, self._places = fs, part.info["layouts"], part.load("places")
        self._blocks = [part.load(f"signals.{block}") for block in range(self._places[-1, 0] + 1)]

    def __len__(self) -> int:
        return len(self.names)

    def __iter__(self) -> Iterator[Recording]:
        return (self[at] for at in range(len(self)))

    def stored(self, at: int) -> Recording:
        """At the rate at which it was recorded."""
        block, start, stop, layout = self._places[at]
        fs, leads = self._layouts[layout]
        signal = self._blocks[block][start:stop].reshape(-1, len(leads))
        return Recording(self.names[at], fs, tuple(leads), signal, as_target(self.targets[at]))

    def __getitem__(self, at: int) -> Recording:
        recording = self.stored(at)
        if self._fs is None or self._fs == recording.fs:
            return recording
        # Resampled here and not when stored: filters round differently from one machine to the next.
        from scipy.signal import resample_poly  # slow to import

        # A term of its own for each whole step down, or a very high rate would miss the wanted one.
        most = MAX_RATIO_TERM * max(1, int(recording.fs // self._fs))
        ratio = Fraction(self._fs / recording.fs).limit_denominator(most)
        signal = resample_poly(recording.signal, *ratio.as_integer_ratio(), axis=0, padtype="line")
        return dataclasses.replace(recording, fs=self._fs, signal=signal.astype(np.float32))


def as_target(values: NDArray[Any]) -> float | NDArray[np.float64]:
    return np.array(values, float) if np.ndim(values) else float(values)
