"""A record's leads and annotations, whatever format they came in."""

import contextlib
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from runtime.faults import Fault

MAX_SAMPLES = 1 << 30  # of one record, over all its leads
RESCALED = "every_lead_1_mv_high"  # a note that `Build` reports only if most records have it

Fetch = Callable[[str], Path]  # from a file's path in its source, as `partial(build.fetch, source)` does

_IN_A_MILLIVOLT = {
    spelling: count
    for short, long, count in (("", "", 1e-3), ("m", "milli", 1.0), ("u", "micro", 1e3), ("n", "nano", 1e6))
    for spelling in (f"{short}v", f"{long}volt", f"{long}volts")
}


class Unreadable(Fault):
    """A record's files are there, but do not make a record."""


@dataclass(frozen=True)
class Lead:
    name: str  # empty if the header gives none
    per_frame: int
    samples: NDArray[np.int32]  # as stored, with the format's mark where one is missing; 0 between segments
    millivolts: NDArray[np.float64]  # NaN where a sample is missing


@dataclass(frozen=True)
class Signals:
    """A record's channels of voltage, each at its own rate."""

    name: str
    frame_rate: float
    leads: list[Lead]
    notes: Counter[str]  # what was repaired, left out or found amiss; hand it to `Build.note`

    @property
    def fs(self) -> float:
        """The rate of the fastest lead. It is an `int` where it can be."""
        rate = round(self.frame_rate * self._per_frame, 8)
        return int(rate) if rate == int(rate) else rate

    @property
    def _per_frame(self) -> int:
        return max(lead.per_frame for lead in self.leads)

    def filled(self, first_lead: str = "") -> tuple[tuple[str, ...], NDArray[np.float32], Counter[str]]:
        """The leads' names, their millivolts as (samples, leads) at `fs`, and the notes with this step's.

        Missing samples, and those that a slower lead lacks, lie on the line between their neighbours. A lead
        with no sample at all is left out. `first_lead` comes first, in whatever letter case.
        """
        notes, columns = self.notes.copy(), []
        length = len(self.leads[0].millivolts) // self.leads[0].per_frame * self._per_frame
        for lead in sorted(
            self.leads, key=lambda lead: not first_lead or lead.name.lower() != first_lead.lower()
        ):
            values, step = lead.millivolts, self._per_frame / lead.per_frame
            missing = int(np.count_nonzero(np.isnan(values)))
            if missing == len(values):
                notes["empty_leads_left_out"] += 1
                continue
            if missing or step > 1:
                known = np.flatnonzero(~np.isnan(values))
                values = np.interp(np.arange(length), known * step, values[known])
                notes.update(missing_samples_filled=missing, slower_leads_interpolated=int(step > 1))
            columns.append((lead.name, values))
        if not columns:
            raise Unreadable(f"Every sample of the record {self.name} is missing. Leave it out.")
        signal = np.empty((length, len(columns)), np.float32)
        for column, (_, values) in enumerate(columns):
            signal[:, column] = values
        notes[RESCALED] = int(all(abs(np.ptp(values) - 1) < 0.005 for _, values in columns))
        return tuple(name for name, _ in columns), signal, +notes


@dataclass(frozen=True)
class Annotations:
    """A record's annotations, in order of time.

    Attributes:
        positions: In samples at the signals' `fs`.
        symbols: WFDB's symbol of each, such as `N` or `+`. In an EDF+ file, its text.
        notes: Its text, such as `(AFIB`, or an empty one.
        durations: In samples. Only EDF+ has them, and elsewhere they are 0.
    """

    positions: NDArray[np.int64]
    symbols: NDArray[np.str_]
    notes: NDArray[np.str_]
    durations: NDArray[np.int64]

    def rhythm_at(self, samples: NDArray[np.int64]) -> NDArray[np.str_]:
        """The rhythm that the last note such as `(AFIB` began, or an empty text before the first.

        >>> notes = np.array(["(N", "", "(AFIB"])
        >>> marks = Annotations(np.array([5, 9, 20]), notes, notes, np.zeros(3))
        >>> marks.rhythm_at(np.array([0, 19, 20])).tolist()
        ['', 'N', 'AFIB']
        """
        begins = np.char.startswith(self.notes, "(")
        rhythms = np.array(["", *(note[1:] for note in self.notes[begins])])
        return np.asarray(rhythms[np.searchsorted(self.positions[begins], samples, side="right")])


def position_of(lead: str, names: Sequence[str]) -> int:
    """In whatever letter case."""
    if len(found := [at for at, name in enumerate(names) if name.lower() == lead.lower()]) != 1:
        raise Unreadable(f"it needs one lead {lead}, and has {', '.join(names):.300}")
    return found[0]


def in_a_millivolt(unit: str) -> float | None:
    """How many of this unit make one. None if it is no voltage."""
    return _IN_A_MILLIVOLT.get(unit.lower())


def within_limit(samples: int) -> int:
    if samples > MAX_SAMPLES:
        raise Unreadable(f"it has more than the limit of {MAX_SAMPLES:,} samples")
    return samples


@contextlib.contextmanager
def decoding(library: str, files: str) -> Iterator[None]:
    try:
        yield
    except (OSError, MemoryError, Fault):  # the machine's fault, or already explained
        raise
    except Exception as error:  # the libraries raise bare exceptions
        raise Unreadable(f"{library} cannot read {files} ({type(error).__name__}: {error})") from error


@contextlib.contextmanager
def blaming(name: str) -> Iterator[None]:
    try:
        yield
    except Unreadable as error:
        raise Unreadable(
            f"The record {name} cannot be read: {error}. Replace it, or leave it out."
        ) from error
