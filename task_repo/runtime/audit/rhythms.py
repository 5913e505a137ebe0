"""Find one recording under two names, also as an excerpt or at another rate, by its run of RR intervals.

Short runs of intervals propose where two recordings might coincide. They do coincide if their beats keep
time wherever both have any, and either the rhythm is too long and too irregular for that to be chance, or
the signals also agree in what differs from beat to beat, which is mostly noise and so a recording's own.
"""

import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter1d
from scipy.signal import butter, detrend, find_peaks, sosfiltfilt
from scipy.spatial import KDTree

Array = NDArray[Any]

RUN = 6  # intervals; ten seconds hold that many from 45 beats a minute
TOLERANCE = 0.02  # seconds: two roundings to a sample at 100 Hz
IN_TIME = 0.9  # of the beats; the rest may be missed or marked otherwise
LONG = 100  # beats; a free-running heart drifts by far more than the tolerance within so many
SAME_NOISE = 0.9  # a correlation; unrelated signals give about 0, give or take 0.2
STRETCH = 30  # runs, of which the two most irregular are looked up
NEIGHBOURS = 4
INDEXED_RUNS = 2_000_000  # at a time, to bound memory
_AFTER_BEAT = np.arange(0.1, 0.5, 0.01)  # seconds: clear of the QRS, whose timing would dominate
_BEFORE_BEAT = 0.2  # seconds: the next P wave and QRS move with the rhythm, which the two share anyway
_SHORTEST_WINDOW_END = 0.2
_COMPARED_BEATS = 16
_QRS_HZ = (5, 20)


@dataclass(frozen=True)
class Trace:
    name: str
    fs: float
    beats: Array  # in seconds, ascending
    signal: Callable[[], Array] | None = None  # (samples, leads); few are ever asked for
    subject: str | None = None  # where the builder knows it better than task.yaml

    @classmethod
    def of(cls, name: str, fs: float, signal: Array, subject: str | None = None) -> "Trace":
        return cls(name, fs, find_beats(signal, fs), lambda: signal, subject)


@functools.cache
def _qrs_filter(fs: float) -> Any:
    return butter(2, _QRS_HZ, "bandpass", fs=fs, output="sos")


def find_beats(signal: Array, fs: float) -> Array:
    """In seconds. It need not be right, only the same for a copy."""
    if fs <= 2 * _QRS_HZ[1] or len(signal) < 2 * fs:
        return np.empty(0)
    band = sosfiltfilt(_qrs_filter(fs), np.nan_to_num(signal.reshape(len(signal), -1).T.astype(float)))
    energy = gaussian_filter1d((band**2).sum(0), 0.025 * fs)
    peaks, _ = find_peaks(energy, height=0.2 * np.percentile(energy, 97), distance=0.25 * fs)
    before, at, after = (energy[peaks + step] for step in (-1, 0, 1))
    return np.asarray((peaks + (before - after) / np.minimum(2 * (before - 2 * at + after), -1e-30)) / fs)


def _in_time(one: Array, other: Array) -> tuple[Array, float]:
    """The beats of `one` that have a partner, and their share of the beats where both recordings run."""
    start, stop = max(one[0], other[0]) - TOLERANCE, min(one[-1], other[-1]) + TOLERANCE
    mine, theirs = (beats[slice(*beats.searchsorted((start, stop)))] for beats in (one, other))
    paired = mine[theirs.searchsorted(mine + TOLERANCE) > theirs.searchsorted(mine - TOLERANCE)]
    return paired, len(paired) / max(len(mine), len(theirs), 1)


def _repeats(beats: Array) -> bool:
    """Whether a rhythm keeps time with itself some fifty beats later, as any pacemaker's does."""
    lags = (np.median(beats[step:] - beats[:-step]) for step in range(LONG // 2, LONG // 2 + RUN))
    return any(_in_time(beats, beats + lag)[1] > IN_TIME - 0.1 for lag in lags)


def _noise(trace: Trace, beats: Array, window: Array) -> Array:
    """(leads, values) of length 1: the signal after each beat, less its trend and the mean beat."""
    assert trace.signal
    signal, samples = trace.signal(), (beats[:, None] + window).ravel() * trace.fs
    first = max(0, int(beats[0] * trace.fs))
    cut = signal[first : max(0, int(samples.max() + 0.05 * trace.fs))]
    if not cut.size:  # annotations beyond the signal's ends
        return np.zeros((1, len(samples)))
    smooth = gaussian_filter1d(np.nan_to_num(cut.reshape(len(cut), -1).T.astype(float)), 0.008 * trace.fs)
    values = np.array([np.interp(samples - first, np.arange(len(lead)), lead) for lead in smooth])
    windows = detrend(values.reshape(len(values), len(beats), -1))
    rest = (windows - windows.mean(1, keepdims=True)).reshape(len(values), -1)
    return np.asarray(rest / (np.linalg.norm(rest, axis=1, keepdims=True) + 1e-6))


def _shared_noise(one: Trace, other: Trace, paired: Array, offset: float) -> float:
    """The correlation that half of the leads reach, each with its best match in the other recording."""
    paired = paired[: _COMPARED_BEATS + 1]
    end = max(_SHORTEST_WINDOW_END, np.diff(paired).min() - _BEFORE_BEAT)
    beats, window = paired[:-1], _AFTER_BEAT[end > _AFTER_BEAT]
    fewer, more = sorted((_noise(one, beats, window), _noise(other, beats - offset, window)), key=len)
    return float(np.sort(np.abs(fewer @ more.T).max(1))[len(fewer) // 2])


def _coinciding(one: Trace, other: Trace, offset: float) -> float:
    """For how many seconds, if `other` starts `offset` into `one`. It is 0 if they are not the same."""
    paired, share = _in_time(one.beats, other.beats + offset)
    if share < IN_TIME or len(paired) <= RUN:
        return 0
    by_chance = len(paired) < LONG or _repeats(paired)
    if by_chance and not (
        one.signal and other.signal and _shared_noise(one, other, paired, offset) >= SAME_NOISE
    ):
        return 0
    return float(paired[-1] - paired[0])


def _runs(trace: Trace) -> Array:
    return sliding_window_view(np.diff(trace.beats), RUN)


def _telling(trace: Trace) -> list[int]:
    """Where the runs start that fewest other recordings are likely to have. A missed beat is none."""
    runs = _runs(trace)
    irregularity = np.median(np.abs(np.diff(runs)), axis=1)
    stretches = range(0, len(runs), STRETCH)
    return [at + best for at in stretches for best in np.argsort(-irregularity[at : at + STRETCH])[:2]]


def _proposals(asked: Sequence[Trace], indexed: Sequence[Trace]) -> Iterator[tuple[Trace, Trace, float]]:
    places = [(trace, at) for trace in asked for at in _telling(trace)]
    questions = np.array([np.diff(trace.beats[at : at + RUN + 1]) for trace, at in places])
    batches = np.cumsum([len(trace.beats) for trace in indexed]) // INDEXED_RUNS
    for batch in np.unique(batches):
        traces = [indexed[at] for at in np.flatnonzero(batches == batch).tolist()]
        starts = np.cumsum([0, *(len(trace.beats) - RUN for trace in traces)])
        tree = KDTree(np.concatenate([_runs(trace) for trace in traces]))
        _, found = tree.query(questions, NEIGHBOURS, distance_upper_bound=TOLERANCE * RUN**0.5)
        for question, neighbour in np.argwhere(found < starts[-1]).tolist():
            (one, at), run = places[question], found[question, neighbour]
            number = int(starts.searchsorted(run, "right")) - 1
            theirs = traces[number].beats[run - starts[number] :][: RUN + 1]
            yield one, traces[number], float((one.beats[at : at + RUN + 1] - theirs).mean())


def comparable(traces: Sequence[Trace]) -> list[Trace]:
    return [trace for trace in traces if len(trace.beats) > RUN]


def same_recordings(ones: Sequence[Trace], others: Sequence[Trace]) -> dict[tuple[str, str], float]:
    """Each pair of names, one from each side, with the seconds that the two have in common."""
    ones, others, found = comparable(ones), comparable(others), dict[tuple[str, str], float]()
    for asked, indexed, order in ((ones, others, 1), (others, ones, -1)) if ones and others else ():
        for one, other, offset in _proposals(asked, indexed):
            pair = (one.name, other.name) if order == 1 else (other.name, one.name)
            if pair not in found and (seconds := _coinciding(one, other, offset)):
                found[pair] = seconds
    return found
