"""Beat features, each relative to the record's own rhythm or dominant beat. No labels are read."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from scipy.signal import butter, sosfiltfilt

Array = NDArray[Any]
Columns = dict[str, Array]

FS = 360
STEP = 3  # 120 Hz is enough once the signal is cut at 30 Hz
OFFSETS = np.arange(-108, 162, STEP)
TINY = 1e-6
LOOKALIKES = 12


def span(start: float, stop: float) -> slice:
    """The part of a beat's window between two times, in seconds from the beat."""
    return slice(*np.searchsorted(OFFSETS, [start * FS, stop * FS]))


P_WAVE, QRS, T_WAVE, QRST = span(-0.26, -0.07), span(-0.07, 0.09), span(0.09, 0.36), span(-0.09, 0.25)


@dataclass(frozen=True)
class Beats:
    columns: Columns  # one value for each beat under each name
    shapes: Array  # both leads' QRST end to end, in units of the dominant beat's size

    def table(self) -> Array:
        return np.column_stack(list(self.columns.values())).astype(np.float32)

    def twins(self) -> Array:
        """For each beat, the beats most like it in both shape and timing."""
        timing = [2 * self.columns["rr_far"], self.columns["rr_step"], self.columns["pause"]]
        return nearest(np.column_stack([self.shapes / np.sqrt(self.shapes.shape[1]), *timing]))


def centred(waves: Array) -> Array:
    return np.asarray(waves - waves.mean(axis=-1, keepdims=True))


def size(waves: Array) -> Array:
    return np.asarray(np.sqrt((waves**2).mean(axis=-1)) + TINY)


def correlation(first: Array, second: Array) -> Array:
    first, second = centred(first), centred(second)
    return np.asarray((first * second).mean(axis=-1) / (size(first) * size(second)))


def shifted(values: Array, by: int) -> Array:
    """The value `by` beats later, repeating the ends."""
    return np.asarray(values[np.clip(np.arange(len(values)) + by, 0, len(values) - 1)])


def running(values: Array, beats: int, percentile: int = 50) -> Array:
    padded = np.pad(values, beats // 2, mode="symmetric")  # any length of record, however short
    return np.asarray(ndimage.percentile_filter(padded, percentile, beats)[beats // 2 :][: len(values)])


def rhythm(positions: Array) -> Columns:
    """Log ratios of RR intervals, so that the heart rate itself cancels."""
    intervals = np.clip(np.diff(positions) / FS, 0.15, 3.0) if len(positions) > 1 else np.ones(0)
    logs = np.log(np.pad(intervals, 1, constant_values=np.median(intervals) if len(intervals) else 1.0))
    before, after = logs[:-1], logs[1:]
    # An early beat and its pause add up to about two normal cycles, even in bigeminy.
    cycle = np.logaddexp(before, after) - np.log(2)
    near, wide, far = running(cycle, 9), running(cycle, 41), running(cycle, 301, 60)
    change = np.abs(after - before)
    jitter = running(change, 41, 30) + 0.01  # stays low under frequent ectopy, not under fibrillation
    recent = np.stack([shifted(before, -lag) for lag in range(1, 7)])
    return {
        "rr": before,
        "rr_near": before - near,
        "rr_wide": before - wide,
        "rr_far": before - far,
        "rr_record": before - np.median(cycle),
        "rr_step": before - recent[0],
        "rr_recent": before - np.median(recent, axis=0),
        "rr_slow": before - running(before, 41, 80),
        "rr_surprise": (before - wide) / jitter,
        "rr_step_surprise": (before - recent[0]) / jitter,
        "pause": after - before,
        "pause_surprise": (after - before) / jitter,
        "pause_wide": after - wide,
        "pause_far": after - far,
        "cycle_wide": cycle - wide,
        "previous_wide": recent[0] - wide,
        "next_wide": shifted(after, 1) - wide,
        "run": near - far,
        "jitter": jitter,
        "jitter_near": running(change, 11),
        # A steady coupling interval repeats every second or third beat; fibrillation never does.
        "disorder": np.min(
            [running(np.abs(before - shifted(before, -lag)), 31) for lag in (1, 2, 3)], axis=0
        ),
    }


def band_passed(signal: Array) -> Array:
    band = butter(2, [0.6, 30], "bandpass", fs=FS, output="sos")
    return np.asarray(sosfiltfilt(band, np.nan_to_num(signal), axis=0), dtype=np.float32)


def windows(signal: Array, positions: Array, offsets: Array) -> Array:
    samples = signal.take(positions[:, None] + offsets, axis=0, mode="clip")
    return np.ascontiguousarray(samples.transpose(0, 2, 1))


def flat(waves: Array) -> Array:
    """Both leads end to end."""
    return waves.reshape(*waves.shape[:-2], -1)


def squared_distances(first: Array, second: Array) -> Array:
    return np.asarray((first**2).sum(axis=1)[:, None] + (second**2).sum(axis=1) - 2 * first @ second.T)


def dominant_beats(complexes: Array, timing: Columns) -> Array:
    """Indices of the beats that arrive on time and have the commonest shape among those."""
    on_time = (timing["rr_wide"] > -0.05) & (timing["pause"] < 0.1)
    candidates = np.flatnonzero(on_time) if on_time.any() else np.arange(len(complexes))
    shapes = flat(centred(complexes[candidates]))
    sample = shapes[:: len(shapes) // 400 + 1]
    # A low percentile finds the largest family even when it holds under half of the beats.
    centre = sample[np.percentile(squared_distances(sample, sample), 35, axis=1).argmin()]
    distance = size(shapes - centre)
    return np.asarray(candidates[distance <= 2.5 * np.percentile(distance, 35)])


def aligned(signal: Array, positions: Array) -> Array:
    """Move marks that sit on another peak of the dominant complex, which is no change of shape."""
    complexes = centred(windows(signal, positions, OFFSETS[QRS]))
    template = np.median(complexes[dominant_beats(complexes, rhythm(positions))], axis=0)
    reach = 20
    around = windows(signal, positions, np.arange(OFFSETS[QRS][0] - reach, OFFSETS[QRS][-1] + reach + 1))
    starts = range(2 * reach + 1)
    lagged = (around[..., start::STEP][..., : template.shape[-1]] for start in starts)
    gaps = np.array([size(flat(centred(complex_) - template)) for complex_ in lagged])
    best = gaps.min(axis=0)
    fits = (best < 0.6 * size(flat(template))) & (best < 0.7 * gaps[reach])
    return np.asarray(positions + fits * (gaps.argmin(axis=0) - reach))


def local_templates(waves: Array, dominant: Array) -> Array:
    """The median of the nearest dominant beats, which follows posture and electrode drift."""
    block, reach = 20, 30
    starts = np.searchsorted(dominant, np.arange(0, len(waves), block) + block // 2)
    medians = [np.median(waves[dominant[max(0, at - reach) : at + reach]], axis=0) for at in starts]
    return np.repeat(medians, block, axis=0)[: len(waves)]


def nearest(points: Array) -> Array:
    """Indices of each point's nearest points, itself among them."""
    count = min(LOOKALIKES, len(points))
    chunks = [points[start : start + 1000] for start in range(0, len(points), 1000)]
    found = [
        np.argpartition(squared_distances(chunk, points), count - 1)[:, :count].copy() for chunk in chunks
    ]
    return np.concatenate(found)


def width(waves: Array) -> Array:
    """Amplitude over slope: a QRS duration that needs no onset or offset."""
    return np.asarray(np.log(size(centred(waves)) / size(np.diff(waves))))


def detrended(waves: Array) -> Array:
    """Without its straight line, which under a P wave is mostly the last beat's T wave."""
    ramp = centred(np.arange(waves.shape[-1], dtype=np.float32))
    return np.asarray(centred(waves) - (waves @ ramp)[..., None] * ramp / (ramp @ ramp))


def shape(waves: Array, normal: Array, dominant: Array, lookalikes: Array) -> Columns:
    """How each beat departs from the dominant one, as (beats, leads) arrays."""
    columns: Columns = {}
    for name, part, level in (("p", P_WAVE, detrended), ("qrs", QRS, centred), ("t", T_WAVE, centred)):
        own, usual = level(waves[..., part]), level(normal[..., part])
        gap = size(own - usual)
        columns[f"{name}_match"] = correlation(own, usual)
        columns[f"{name}_size"] = np.log(size(own) / size(usual))
        columns[f"{name}_gap"] = gap
        columns[f"{name}_surprise"] = np.log(gap / np.median(gap[dominant], axis=0))
        # Averaging lookalikes cancels noise and fibrillation waves, and keeps a true P wave.
        if name == "p":
            averaged = own[lookalikes].mean(axis=1)
            columns["p_match_averaged"] = correlation(averaged, usual)
            columns["p_size_averaged"] = np.log(size(averaged) / size(usual))
            columns["p_match_around"] = ndimage.uniform_filter1d(columns["p_match"], 21, axis=0)
            columns["p_match_change"] = columns["p_match"] - columns["p_match_around"]
    own, usual = waves[..., QRS], normal[..., QRS]
    lags = [waves[..., QRS.start + lag : QRS.stop + lag] for lag in range(-4, 5)]
    columns["qrs_match_aligned"] = np.max([correlation(lagged, usual) for lagged in lags], axis=0)
    columns["qrs_slope"] = np.log(size(np.diff(own)) / size(np.diff(usual)))
    columns["qrs_width"] = width(own)
    columns["qrs_widening"] = width(own) - width(usual)
    columns["qrst_widening"] = width(waves[..., QRST]) - width(normal[..., QRST])
    columns["qrst_match"] = correlation(waves[..., QRST], normal[..., QRST])
    return columns


def describe(signal: Array, positions: Array) -> Beats:
    signal = band_passed(signal)
    positions = aligned(signal, positions)
    columns = rhythm(positions)
    waves = windows(signal, positions, OFFSETS)
    waves -= np.median(waves, axis=-1, keepdims=True)
    dominant = dominant_beats(waves[..., QRS], columns)
    scale = size(centred(np.median(waves[dominant, :, QRS], axis=0)))
    # The floor keeps a nearly flat lead from being blown up into noise.
    waves = waves / np.maximum(scale, 0.3 * scale.max())[:, None]
    normal = local_templates(waves, dominant)
    complexes = flat(centred(waves[..., QRST]))
    lookalikes = nearest(complexes)

    # Leads differ between recorders, so they enter by their quality and not by their order.
    noise = np.median(size(centred((waves - normal)[dominant][..., QRST])), axis=0)
    trust = size(centred(np.median(waves[dominant, :, QRS], axis=0))) / noise
    for name, values in shape(waves, normal, dominant, lookalikes).items():
        columns[name] = values @ (trust / trust.sum())
        columns[f"{name}_low"], columns[f"{name}_high"] = values.min(axis=1), values.max(axis=1)

    # A shape that is early as a rule is ectopic, even where one beat of it is on time.
    for name in ("rr_wide", "rr_far", "rr_step", "pause", "cycle_wide", "p_match", "qrs_match"):
        columns[f"alike_{name}"] = np.median(columns[name][lookalikes], axis=1)
    spread = size(complexes - complexes[lookalikes].mean(axis=1))
    columns["alike_spread"] = spread / size(complexes - flat(centred(normal[..., QRST])))
    for name, by in (("previous", -1), ("next", 1)):
        columns[f"{name}_match"] = correlation(complexes, shifted(complexes, by))
        columns[f"{name}_qrs_match"] = shifted(columns["qrs_match"], by)
    columns["qrs_surprise_change"] = columns["qrs_surprise"] - running(columns["qrs_surprise"], 11, 30)
    return Beats(columns, complexes)
