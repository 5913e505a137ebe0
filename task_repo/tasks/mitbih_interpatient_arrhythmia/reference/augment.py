"""Altered copies of training records, since 22 patients show few recorders and few kinds of ectopy."""

from __future__ import annotations

import numpy as np
from features import FS, Array, rhythm
from numpy.random import Generator
from scipy.signal import butter, resample_poly, sosfilt, sosfiltfilt
from scipy.special import expit

BEAT = np.arange(-90, 162)  # the samples that every beat has around it
P_WAVE = np.arange(-90, -18)


def without_baseline(signal: Array) -> Array:
    return np.asarray(sosfiltfilt(butter(2, 0.5, "highpass", fs=FS, output="sos"), signal, axis=0))


def amid_normal(labels: Array) -> Array:
    """Indices of the normal beats whose neighbours are normal too."""
    normal = labels == "N"
    return np.flatnonzero(normal[:-2] & normal[1:-1] & normal[2:]) + 1


def fusions(signal: Array, beats: Array, labels: Array, random: Generator) -> Array:
    """Blend the patient's own V beats into some sinus beats. Returns how early each beat is to be."""
    ventricular = beats[labels == "V"]
    hosts = np.flatnonzero((labels[1:] == "N") & (labels[:-1] != "V")) + 1
    timing = rhythm(beats)
    hosts = hosts[(np.abs(timing["rr_wide"][hosts]) < 0.12) & (timing["jitter"][hosts] < 0.09)]
    count = min(len(ventricular) // 2, len(hosts) // 6, 100)
    ventricles = (expit((BEAT + 28) / 4) * expit((140 - BEAT) / 6))[:, None]  # the P wave stays
    shares = np.zeros(len(beats))
    for host in random.choice(hosts, count, replace=False):
        window = beats[host] + BEAT
        donor = signal[random.choice(ventricular) + np.clip(BEAT + random.integers(-4, 9), BEAT[0], BEAT[-1])]
        # Two wavefronts cancel less than one does, so the weights may add up to more than 1.
        weight = random.uniform(0.3, 0.85)
        lost = weight * random.uniform(0.2, 1)
        signal[window] += ventricles * (
            weight * donor - lost * (signal[window] - np.median(signal[window], axis=0))
        )
        shares[host], labels[host] = random.uniform(0, 0.12) * weight, "F"
    return shares


def scale_p_wave(signal: Array, position: int, gains: Array) -> None:
    window = position + P_WAVE
    level = np.linspace(signal[window[0]], signal[window[-1]], len(window))
    taper = np.minimum(1, 3 * np.hanning(len(window)))[:, None]
    signal[window] += (signal[window] - level) * taper * (gains - 1)


def brought_forward(signal: Array, beats: Array, shares: Array) -> tuple[Array, Array]:
    """Shorten the interval before each beat by its share, but not below 0.33 s."""
    intervals = np.diff(beats, prepend=beats[0])
    cuts = np.maximum(0, np.minimum(intervals * shares, intervals - 120)).astype(np.int64)
    keep = np.ones(len(signal), dtype=bool)
    fade = np.linspace(1, 0, -P_WAVE[0])[:, None]
    for position, cut in zip(beats[cuts > 0], cuts[cuts > 0], strict=True):
        # The early P wave is laid over the end of the last beat, as it is in life.
        source = np.arange(position + P_WAVE[0], position)
        target = source - cut
        overlap = (signal[target] - signal[target[0]] * fade) * np.minimum(1, 3 * fade) * min(1, cut / 90)
        signal[target] = signal[source] + overlap + (signal[target[0]] - signal[source[0]]) * fade
        keep[position - cut : position] = False
    return signal[keep], beats - np.cumsum(cuts)


def atrial_ectopy(signal: Array, beats: Array, labels: Array, random: Generator) -> Array:
    """Turn some sinus beats into S, singly, alternately or in runs. Returns how early each beat is to be."""
    shares = np.zeros(len(beats))
    hosts = amid_normal(labels)
    hosts = hosts[rhythm(beats)["jitter"][hosts] < 0.06]  # a fibrillating atrium has no premature beats
    focus, earliness = random.uniform(-1, 0.9, 2), random.uniform(0.2, 0.42)
    for start in random.choice(hosts, len(hosts) // 150, replace=False):
        length, step = ((1, 1), (1, 1), (5, 1), (16, 1), (24, 2))[random.integers(5)]
        for beat in np.intersect1d(np.arange(start, start + length, step), hosts):
            if labels[beat] == "N" and beats[beat] - beats[beat - 1] > 0.45 * FS:
                scale_p_wave(signal, int(beats[beat]), focus)
                shares[beat], labels[beat] = earliness * random.uniform(0.85, 1.15), "S"
    return shares


def fibrillation(signal: Array, beats: Array, labels: Array, random: Generator) -> Array:
    """Give one stretch random intervals and no P waves. Its beats stay N, however early they come."""
    length = int(len(beats) * random.uniform(0.1, 0.4))
    stretch = random.integers(len(beats) - length) + np.arange(length)
    shares = np.zeros(len(beats))
    if (labels[stretch] == "S").sum() <= 2:
        for beat in stretch[labels[stretch] == "N"]:
            scale_p_wave(signal, int(beats[beat]), np.zeros(2))
        shares[stretch] = random.beta(2, 1.3, length) * random.uniform(0.4, 0.6)
    return shares


def shift_axis(signal: Array, random: Generator) -> None:
    """Change the look of one stretch, as a new posture does: another shape is not always ectopy."""
    length = int(len(signal) * random.uniform(0.05, 0.3))
    start = random.integers(len(signal) - length)
    signal[start : start + length] = signal[start : start + length] @ (
        np.eye(2) + random.normal(0, 0.5, (2, 2))
    )


def rerecord(signal: Array, beats: Array, random: Generator) -> tuple[Array, Array]:
    """Other lead axes, bursts of noise, another heart rate and less exact beat marks."""
    angles = random.uniform(0, np.pi) + np.array([0, random.uniform(0.25, 0.75) * np.pi])
    signal = signal / (signal.std(axis=0) + 1e-6) @ np.array([np.cos(angles), np.sin(angles)])
    band = butter(1, [1, 15], "bandpass", fs=FS, output="sos")
    noise = sosfilt(band, random.standard_normal(signal.shape), axis=0)
    bursts = np.repeat(random.lognormal(0, 0.8, (len(signal) // (5 * FS) + 1, 2)), 5 * FS, axis=0)
    signal += noise / noise.std() * bursts[: len(signal)] * signal.std(axis=0) * random.uniform(0.02, 0.12)
    stretch = int(random.integers(17, 24))
    beats = np.rint(beats * stretch / 20).astype(np.int64) + random.integers(-1, 2, len(beats))
    return resample_poly(signal, stretch, 20, axis=0), beats


def altered(signal: Array, beats: Array, labels: Array, random: Generator) -> tuple[Array, Array, Array]:
    """A new signal, its beat positions and its labels."""
    signal, labels = without_baseline(signal), labels.copy()
    shares = fusions(signal, beats, labels, random)
    arrhythmia = fibrillation if random.random() < 0.35 else atrial_ectopy
    signal, beats = brought_forward(
        signal, beats, np.maximum(shares, arrhythmia(signal, beats, labels, random))
    )
    shift_axis(signal, random)
    return *rerecord(signal, beats, random), labels
