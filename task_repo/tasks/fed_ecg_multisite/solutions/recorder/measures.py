"""What a cardiologist reads in a recording, as numbers: rhythm, atrial activity and the typical beat."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import uniform_filter1d
from scipy.signal import butter, find_peaks, sosfiltfilt

Array = NDArray[Any]

FS = 250
BEFORE, AFTER = 100, 125  # samples of the typical beat, around the middle of its QRS
INDEPENDENT = [0, 1, 6, 7, 8, 9, 10, 11]  # the other four leads follow from I and II
ATRIAL = [1, 5, 6]  # II, aVF and V1 show the atria best
_BAND = butter(2, [0.6, 45], "bandpass", fs=FS, output="sos")
_QRS_BAND = butter(2, [7, 25], "bandpass", fs=FS, output="sos")


def _find_beats(leads: Array) -> Array:
    power = sosfiltfilt(_QRS_BAND, leads[INDEPENDENT]) ** 2
    power /= np.percentile(power, 98, axis=1, keepdims=True) + 1e-3  # so that no noisy lead outvotes the rest
    envelope = np.sqrt(uniform_filter1d(np.minimum(power, 3).mean(0), 21).clip(0))
    beats: Array = find_peaks(envelope, prominence=0.33 * np.percentile(envelope, 97), distance=60)[0]
    return beats if len(beats) > 3 else np.arange(150, leads.shape[1], 250)


def _windows(leads: Array, beats: Array) -> Array:
    """(beats, leads, samples)"""
    padded = np.pad(leads, ((0, 0), (BEFORE, AFTER)), mode="edge")
    return padded[:, beats[:, None] + np.arange(BEFORE + AFTER)].transpose(1, 0, 2)


def _aligned(leads: Array, beats: Array) -> Array:
    template = np.median(_windows(leads, beats)[:, :, BEFORE - 15 : BEFORE + 15], axis=0)
    near = np.lib.stride_tricks.sliding_window_view(
        _windows(leads, beats)[:, :, BEFORE - 22 : BEFORE + 22], 30, axis=2
    )
    moved: Array = beats + np.einsum("blst,lt->bs", near, template).argmax(1) - 7
    return moved.clip(0, leads.shape[1] - 1)


def _likeness(windows: Array, typical: Array) -> Array:
    """Each beat's correlation with the typical one."""
    windows, typical = windows - windows.mean(2, keepdims=True), typical - typical.mean(1, keepdims=True)
    norms = np.sqrt((windows**2).sum((1, 2)) * (typical**2).sum())
    likeness: Array = (windows * typical).sum((1, 2)) / (norms + 1e-9)
    return likeness


def _rhythm(beats: Array, likeness: Array) -> list[float]:
    intervals = np.diff(beats) / FS
    usual = np.median(intervals)
    steps, rate = np.abs(np.diff(intervals)) / usual, 60 / intervals.mean()
    early = intervals / np.maximum(usual, np.append(usual, intervals[:-1]))
    odd = likeness[1:] < 0.8
    return [
        np.log(rate),
        np.log(60 / usual),
        *np.tanh((rate - np.array([50, 55, 60, 100, 105, 140])) / np.array([3, 2, 1.5, 2, 5, 10])),
        np.tanh((60 / usual - 60) / 1.5),
        *np.log(
            0.01 + np.array([intervals.std() / usual, np.ptp(intervals), *np.percentile(steps, [25, 50, 75])])
        ),
        np.log(0.01 + steps.max()),
        np.log(0.01 + np.median(np.abs(intervals - usual)) / usual),
        np.log(0.01 + np.median(np.abs(intervals[2:] - intervals[:-2])) / usual),
        np.tanh((np.ptp(intervals) - 0.18) / 0.05),
        (steps > 0.08).mean(),
        np.log(intervals.min() / usual),
        np.log(intervals.max() / usual),
        np.tanh((0.82 - early[~odd].min(initial=1)) / 0.07),
        np.tanh((0.88 - early[odd].min(initial=1)) / 0.07),
        np.log(1.01 - likeness[1:-1].min()),
        np.log(1.01 - np.median(likeness)),
        float(odd[:-1].any()),
        odd.mean(),
    ]


def _qrs_edges(typical: Array) -> tuple[int, int]:
    speed = uniform_filter1d(np.sqrt((np.gradient(typical[INDEPENDENT], axis=1) ** 2).sum(0)), 3)
    span = speed[BEFORE - 28 : BEFORE + 32]
    fast = np.flatnonzero(span >= 0.13 * span.max()) + BEFORE - 28
    runs = np.split(fast, np.flatnonzero(np.diff(fast) > 5) + 1)
    qrs = max(runs, key=lambda run: speed[run].sum())
    return int(qrs[0]), max(int(qrs[-1]), int(qrs[0]) + 8)


def _atria(leads: Array, beats: Array, windows: Array, typical: Array, onset: int) -> list[float]:
    before = slice(max(0, onset - 70), onset - 4)
    waves = uniform_filter1d(typical[:, before], 5)
    waves = waves - np.linspace(waves[:, 0], waves[:, -1], waves.shape[1]).T
    size = np.sqrt((waves[[0, 1, 5, 6]] ** 2).sum(0))
    lead_time = (len(size) - size.argmax()) / FS
    steady = _likeness(windows[:, ATRIAL, before], typical[ATRIAL, before])
    # What is left when the typical QRS and T are taken out is atrial activity and noise.
    rest = np.pad(leads[ATRIAL], ((0, 0), (BEFORE, AFTER)))
    for beat, end in zip(beats, [*np.diff(beats), AFTER], strict=True):
        stop = min(BEFORE + AFTER, max(onset + end, onset + 1))
        rest[:, beat + onset : beat + stop] -= typical[ATRIAL, onset:stop]
        rest[:, beat + onset - 2 : beat + onset + 28] *= 0.1
    spectrum = np.abs(np.fft.rfft(rest[:, BEFORE:-AFTER].clip(-0.3, 0.3))) ** 2 + 1e-3  # 0.1 Hz apart
    bands = np.log(np.add.reduceat(spectrum[:, :150], [10, 35, 60, 90], axis=1))
    return [
        np.log(size.max() + 0.01),
        lead_time,
        np.tanh((lead_time - 0.14) / 0.02),
        (len(size) - np.argmax(size >= 0.4 * size.max())) / FS,
        *waves[[0, 1, 3, 6]].max(1),
        *waves[[1, 6]].min(1),
        *np.percentile(steady, [10, 50]),
        np.log(1.02 - np.median(steady)),
        *np.log(
            np.median(np.std(windows[:, ATRIAL, before] - typical[ATRIAL, before], axis=2), axis=0) + 2e-3
        ),
        *(bands - bands.mean(1, keepdims=True)).ravel(),
        *np.log(spectrum[:, 35:90].max(1) / spectrum[:, 20:120].sum(1)),
        *spectrum[[0, 2], 30:100].argmax(1),
    ]


def _ventricles(typical: Array, onset: int, end: int) -> list[float]:
    qrs = typical[:, onset : end + 1]
    tall, deep = qrs.max(1), -qrs.min(1)
    axis = np.arctan2(qrs[5].sum(), qrs[0].sum())
    thirds = [part.mean(1) for part in np.array_split(qrs, 3, axis=1)]
    opening = typical[:, onset : onset + 8].mean(1)
    after = [typical[INDEPENDENT, end + a : end + b].mean(1) for a, b in ((8, 20), (30, 65))]
    return [
        (end - onset) / FS,
        np.tanh((end - onset - 28) / 3),
        np.cos(axis),
        np.sin(axis),
        np.tanh((-0.6 - axis) / 0.25),
        deep[6] + tall[10:].max(),  # Sokolow and Lyon's index
        tall[4] + deep[8],  # the Cornell index
        *np.arcsinh(4 * np.concatenate([tall, deep])),
        *np.arcsinh(10 * np.concatenate([*thirds, 2 * opening, *after])),
    ]


def _device(signal: Array) -> list[float]:
    """A recorder's filters and step size. They hint at the hospital, and so at its coding habits."""
    spectrum = (np.abs(np.fft.rfft(np.diff(signal[INDEPENDENT], prepend=0), axis=1)) ** 2).mean(0)
    edges = [1, 4, 8, 20, 350, 490, 511, 590, 611, 1000, 1500, 2000]
    bands = np.log(np.add.reduceat(spectrum, edges) + 1e-6)
    steps = np.abs(np.diff(signal[INDEPENDENT]))
    return [
        *(bands - bands.mean()),
        (steps == 0).mean(),
        ((steps > 0) & (steps < 0.0035)).mean(),
        np.log(np.abs(signal.mean(1)).mean() + 1e-3),
        np.log(np.abs(signal[0] + signal[2] - signal[1]).mean() + 1e-4),
    ]


def describe_one(signal: Array) -> Array:
    signal = signal.astype(np.float64)
    leads = sosfiltfilt(_BAND, (signal[:, ::2] + signal[:, 1::2]) / 2)
    beats = _aligned(leads, _find_beats(leads))
    windows = _windows(leads, beats)
    typical = np.median(windows, axis=0)
    onset, end = _qrs_edges(typical)
    qrs = slice(BEFORE - 20, BEFORE + 30)
    features = [
        *_rhythm(beats, _likeness(windows[:, :, qrs], typical[:, qrs])),
        *_atria(leads, beats, windows, typical, onset),
        *_ventricles(typical - typical[:, onset - 4 : onset].mean(1, keepdims=True), onset, end),
        *_device(signal),
    ]
    return np.nan_to_num(np.array(features, np.float32), posinf=0, neginf=0)


def describe(signals: Array) -> Array:
    return np.array([describe_one(signal) for signal in signals])
