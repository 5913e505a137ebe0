"""What a cardiologist reads in a recording, as named numbers. Only `_voltages` depends on the gain."""

import numpy as np
from beats import AFTER, BEFORE, FS, INDEPENDENT, QRS, Array, Beats, find_beats, likeness
from scipy.ndimage import gaussian_filter1d
from scipy.signal import detrend, find_peaks

LEADS = ("I", "II", "III", "aVR", "aVL", "aVF", "V1", "V2", "V3", "V4", "V5", "V6")
ATRIAL = [0, 1, 5, 6]  # I, II, aVF and V1 show the atria best
Findings = dict[str, float]


def _above(value: Array | float, limit: float, margin: float) -> Array:
    """A soft threshold, from 0 to 1."""
    soft: Array = np.asarray(0.5 + 0.5 * np.tanh((value - limit) / margin))
    return soft


def _rhythm(beats: Beats) -> Findings:
    intervals = np.diff(beats.times) / FS
    usual, rate = np.median(intervals), 60 / intervals.mean()
    shapes = detrend(beats.windows[:, INDEPENDENT, QRS])
    typical = detrend(beats.typical[INDEPENDENT, QRS])
    # By the median lead, as an artefact spoils few leads and a ventricular beat changes most.
    change = np.linalg.norm(shapes - typical, axis=2) / (np.linalg.norm(typical, axis=1) + 1e-9)
    change = np.median(change, axis=1)
    odd = _above(change - np.percentile(change, 30), 0.55, 0.2)
    before, after = np.append(usual, intervals), np.append(intervals, 1.2 * usual)
    previous = np.append(usual, before[:-1])
    early = _above(1 - before / np.minimum(previous, 1.1 * np.percentile(intervals, 70)), 0.16, 0.06)
    pause = _above(after / before, 1.25, 0.12)
    normal = intervals[(odd[1:] < 0.5) & (odd[:-1] < 0.5)]
    normal = normal if len(normal) > 3 else intervals
    steps = np.abs(np.diff(normal)) / usual
    gaps = np.sort(np.abs(normal[:, None] - normal), axis=1)[:, len(normal) // 3] / usual
    premature = (early * pause * (1 - odd)).max()
    return {
        "rate": np.log(rate / 75),
        "slow": float(_above(-rate, -59.7, 1.5)),
        "very_slow": float(_above(-rate, -48, 4)),
        "fast": float(_above(rate, 100, 2.5)),
        "very_fast": float(_above(rate, 140, 12)),
        "irregular": float(_above(np.log(np.median(steps) + 0.005), np.log(0.07), 0.8)),
        "scattered": float(_above(np.log(np.median(gaps) + 0.005), np.log(0.04), 0.8)),
        "varying": float(_above(np.ptp(normal), 0.18, 0.06) * (1 - premature)),
        "spread": float(_above(np.log(normal.std() / usual + 0.005), np.log(0.07), 0.5) * (1 - premature)),
        "premature": premature,
        "odd_beat": odd.max(),
        "odd_early_beat": (odd * np.maximum(early, _above(after / before, 1.1, 0.1))).max(),
    }


def _p_wave(beats: Beats) -> Findings:
    usual = np.median(np.diff(beats.times)) / FS
    reach = int(FS * np.clip(usual - 0.40 * usual**0.5, 0.16, 0.36))  # back to the last T wave's end
    span = slice(beats.onset - reach, beats.onset - 2)
    each = detrend(gaussian_filter1d(beats.windows[1:, ATRIAL, span], 1.5))
    wave = np.median(each, axis=0)
    steady = np.median(likeness(each, wave))
    # The P wave is the bump of about 100 ms that stands out most; it begins where its slope does.
    typical = (
        beats.typical[INDEPENDENT, : beats.onset - 1] * np.array([[1, 1.5, 1, 0.5, 0.5, 0.5, 0.5, 0.5]]).T
    )
    smooth = gaussian_filter1d(typical, 2, mode="nearest")
    bump = np.linalg.norm((smooth - gaussian_filter1d(typical, 10, mode="nearest"))[:, -reach:], axis=0)
    bump = gaussian_filter1d(bump, 3)
    peaks = find_peaks(bump[:-6])[0]
    # A peak at the far end is more likely the last T wave's tail.
    peak = int(max(peaks, key=lambda at: bump[at] * min(1, 0.3 + at / 20), default=reach // 2))
    speed = np.linalg.norm(np.gradient(smooth, axis=1), axis=0)[-reach:]
    first = max(0, peak - 22)
    lull = first + int(speed[first : max(first + 1, peak - 10)].argmin())
    start = lull + np.argmax(speed[lull : peak + 1] >= 0.45 * speed[lull : peak + 1].max())
    present = float(_above(steady, 0.72, 0.15))
    upright = smooth[1, peak - reach] - smooth[1, [first - reach, min(peak + 18 - reach, -1)]].mean()
    return {
        "no_p": 1 - present,
        "p_unsteady": np.log(1.02 - steady) / 3,
        "p_upright": present * np.tanh(2 * upright / (bump[peak] + 1e-9)),
        "long_pr": present * float(_above((reach - start) / FS, 0.195, 0.025)),
        "early_p": present * float(_above((reach - peak) / FS, 0.145, 0.025)),
    }


def _atrial_waves(beats: Beats) -> Findings:
    """What is left when the typical QRS and T are taken out is atrial activity and noise."""
    leads, onset = [1, 5, 6], beats.onset
    rest = np.pad(beats.leads[leads], ((0, 0), (BEFORE, AFTER)))
    typical = np.median(beats.windows[:, leads], axis=0)
    for time, gap in zip(beats.times, [*np.diff(beats.times), AFTER], strict=True):
        stop = min(BEFORE + AFTER, onset + max(gap, 1))
        rest[:, time + onset : time + stop] -= typical[:, onset:stop]
        rest[:, time + onset - 2 : time + beats.end + 2] *= 0.1
    power = np.abs(np.fft.rfft(rest[:, BEFORE:-AFTER])) ** 2 + 1e-12  # 0.1 Hz apart
    power /= power[:, 15:150].sum(1, keepdims=True)
    return {
        "f_waves": 2 * power[:, 40:90].sum(1).max() - 1,
        "flutter_waves": 3 * gaussian_filter1d(power, 1)[:, 36:60].max(1).mean(),
    }


def _second_r(beats: Beats, lead: int) -> float:
    """How far a late peak stands above the baseline and what follows it, as a share of the QRS's height."""
    wave = beats.typical[lead, beats.onset : max(beats.end + 6, beats.onset + 30)]
    peaks = [at for at in find_peaks(wave)[0] if at >= 12]
    heights = [wave[at] - max(0, wave[at : at + 14].min()) for at in peaks]
    return float(max([0, *heights]) / (np.ptp(wave) + 1e-9))


def _conduction(beats: Beats) -> Findings:
    qrs = beats.typical[:, beats.onset : beats.end + 1]
    width, heights = (beats.end - beats.onset) / FS, np.ptp(qrs, axis=1) + 1e-9
    shape = qrs / (heights[:, None] + 0.1 * heights.mean())
    late = shape[:, len(qrs.T) * 3 // 5 :]
    area, net = qrs.sum(1), qrs.max(1) + qrs.min(1)
    axis = np.degrees(
        np.mean([np.arctan2(2 * of[1] - of[0], 3**0.5 * of[0]) for of in (area, net)])
    )  # in the frontal plane
    wide = float(_above(width, 0.122, 0.012))
    v1, v2 = (_second_r(beats, lead) for lead in (6, 7))
    right = float(_above(late[6].mean(), 0.03, 0.1))
    return {
        "width": (width - 0.1) / 0.04,
        "left_axis": float(_above(-axis, 38, 14) * _above(axis, -110, 15)),
        "deep_s_in_ii": float(_above(-net[1] / heights[1], 0.2, 0.25) * _above(net[4], 0, 0.2 * heights[4])),
        "left_block": wide * float(_above(-shape[6].mean(), 0.15, 0.08) * _above(late[0].mean(), 0, 0.08)),
        "right_block": wide * right,
        "second_r_in_v1": float(_above(v1, 0.1, 0.08)),
        "tall_second_r": float(_above(v1, 0.35, 0.2)),
        "second_r_in_v2": float(_above(v2, 0.08, 0.08)),
        "late_v1": 3 * late[6].mean(),
        "late_s": -3 * late[[0, 11]].mean(),
    }


def _voltages(beats: Beats) -> Findings:
    typical, onset, end = beats.typical, beats.onset, beats.end
    qrs = typical[:, onset : end + 1]
    tall, deep = qrs.max(1), -qrs.min(1)
    waves = {
        "r": 4 * tall,
        "s": 4 * deep,
        "opening": 20 * typical[:, onset : onset + 9].mean(1),
        "st": 10 * typical[:, end + 8 : end + 20].mean(1),
        "t": 10 * typical[:, end + 30 : end + 65].mean(1),
    }
    return {
        "flat_t": float(_above(-waves["t"][[0, 1, 9, 10, 11]].min(), -0.5, 0.5)),
        "inferior_q": float(_above(-waves["opening"][5], 0.7, 0.7)),
        "anterior_q": float(_above(-waves["opening"][7], 0, 1)),
        "sokolow": float(_above(deep[6] + tall[10:].max(), 3.2, 0.7)),
        "cornell": float(_above(tall[4] + deep[8], 2.2, 0.7)),
        **{
            f"{wave}_{lead}": np.arcsinh(size) / 2
            for wave, sizes in waves.items()
            for lead, size in zip(LEADS, sizes, strict=True)
        },
    }


def read(signal: Array) -> Findings:
    beats = find_beats(signal)
    found = _rhythm(beats) | _p_wave(beats) | _atrial_waves(beats) | _conduction(beats) | _voltages(beats)
    fibrillating = found["no_p"] * found["scattered"]
    return found | {
        "fibrillating": fibrillating,
        "dissociated": found["no_p"] * found["very_slow"] * (1 - found["scattered"]),
        "premature": found["premature"] * (1 - fibrillating),
        "sinus": (1 - found["no_p"]) * (1 - found["slow"]) * (1 - found["fast"]),
        "constant": 1.0,
    }
