"""Finds a recording's beats, its typical beat, and where that beat's QRS begins and ends."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import uniform_filter1d
from scipy.signal import butter, find_peaks, sosfiltfilt

Array = NDArray[Any]

FS = 250
BEFORE, AFTER = 125, 125  # samples of a beat's window, around the middle of its QRS
QRS = slice(BEFORE - 20, BEFORE + 25)
INDEPENDENT = [0, 1, 6, 7, 8, 9, 10, 11]  # the other four leads follow from I and II
# Narrower than a recorder's own filters, so that little of theirs is left to see.
_BAND = butter(2, [0.5, 35], "bandpass", fs=FS, output="sos")
_QRS_BAND = butter(2, [6, 22], "bandpass", fs=FS, output="sos")


@dataclass(frozen=True)
class Beats:
    leads: Array  # (leads, samples), filtered
    times: Array  # each beat's sample
    windows: Array  # (beats, leads, samples)
    typical: Array  # (leads, samples), zero just before the QRS
    onset: int
    end: int


def likeness(windows: Array, typical: Array) -> Array:
    """Each beat's correlation with the typical one."""
    windows, typical = windows - windows.mean(2, keepdims=True), typical - typical.mean(1, keepdims=True)
    norms = np.sqrt((windows**2).sum((1, 2)) * (typical**2).sum())
    correlations: Array = (windows * typical).sum((1, 2)) / (norms + 1e-9)
    return correlations


def _detect(leads: Array) -> Array:
    power = sosfiltfilt(_QRS_BAND, leads[INDEPENDENT]) ** 2
    usual = np.median(power.reshape(len(power), 5, -1).max(2), axis=1, keepdims=True)
    power /= usual + 0.1 * np.median(usual) + 1e-9  # so that no noisy lead outvotes the rest
    envelope = np.sqrt(uniform_filter1d(np.minimum(power, 1.5).mean(0), 23).clip(0))
    height = np.median(envelope.reshape(5, -1).max(1))
    times: Array = find_peaks(np.pad(envelope, 1), prominence=0.33 * height, distance=58)[0] - 1
    # A small peak soon after a beat is its T wave.
    echo = (np.diff(times, prepend=-FS) < 0.4 * FS) & (envelope[times] < 0.5 * envelope[np.roll(times, 1)])
    times = times[~echo & (times > 20) & (times < leads.shape[1] - 25)]
    return times if len(times) > 3 else np.arange(FS // 2, leads.shape[1], FS)


def _windows(leads: Array, times: Array) -> Array:
    padded = np.pad(leads, ((0, 0), (BEFORE, AFTER)), mode="edge")
    return padded[:, times[:, None] + np.arange(BEFORE + AFTER)].transpose(1, 0, 2)


def _on_time(times: Array) -> Array:
    """Which beats are not early. In bigeminy only these are the usual kind."""
    intervals = np.diff(times)
    return np.append(False, intervals >= 0.9 * intervals.mean())


def _aligned(leads: Array, times: Array) -> Array:
    windows = _windows(leads, times)
    template = np.median(windows[_on_time(times), :, BEFORE - 15 : BEFORE + 15], axis=0)
    near = np.lib.stride_tricks.sliding_window_view(windows[:, :, BEFORE - 25 : BEFORE + 25], 30, axis=2)
    moved: Array = times + np.einsum("blst,lt->bs", near, template).argmax(1) - 10
    return moved.clip(0, leads.shape[1] - 1)


def _qrs_edges(typical: Array) -> tuple[int, int]:
    slopes = np.gradient(typical[INDEPENDENT], axis=1)[:, BEFORE - 30 : BEFORE + 35]
    steepest = np.abs(slopes).max(1, keepdims=True)
    speed = uniform_filter1d(np.linalg.norm(slopes / (steepest + 0.5 * steepest.mean() + 1e-9), axis=0), 3)
    fast = np.flatnonzero(speed >= 0.11 * speed.max())
    qrs = max(np.split(fast, np.flatnonzero(np.diff(fast) > 6) + 1), key=lambda run: speed[run].sum())
    onset, end = int(qrs[0]) + BEFORE - 30, int(qrs[-1]) + BEFORE - 30
    return onset, max(end, onset + 12)


def find_beats(signal: Array) -> Beats:
    halved = signal.astype(np.float64).reshape(len(signal), -1, 2).mean(2)
    leads = sosfiltfilt(_BAND, halved, padtype="even", padlen=2 * FS)
    times = _aligned(leads, _detect(leads))
    windows = _windows(leads, times)
    typical = np.median(windows[_on_time(times)], axis=0)
    onset, end = _qrs_edges(typical)
    level = typical[:, onset - 3 : onset].mean(1, keepdims=True)
    return Beats(leads, times, windows, typical - level, onset, end)
