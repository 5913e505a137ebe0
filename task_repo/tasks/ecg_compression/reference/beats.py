"""A recording's usual beats, and the signal that they predict."""

from typing import Any

import numpy as np

FINE_FS = 500  # beats are placed at least this finely
BEFORE, AFTER, QRS, TAPER = 0.27, 0.47, 0.07, 0.08  # seconds
MOST_KINDS, FEWEST_BEATS = 3, 3
ALIKE = 0.3  # of a beat's energy: the most by which it may differ from its kind


def fineness(fs: float) -> int:
    return max(1, round(FINE_FS / fs))


def template_length(fs: float) -> int:
    return round(BEFORE * fs) + round(AFTER * fs)


def _smooth(signal: Any, width: float) -> Any:
    kernel = np.hanning(int(width) // 2 * 2 + 3)
    padded = np.pad(signal, ((0, 0), (len(kernel) // 2,) * 2), mode="edge")
    return np.array([np.convolve(row, kernel / kernel.sum(), "valid") for row in padded])


def finer(signal: Any, times: int) -> Any:
    if times == 1:
        return signal
    mirrored = np.concatenate([signal, signal[..., ::-1]], -1)
    return (
        times
        * np.fft.irfft(np.fft.rfft(mirrored), mirrored.shape[-1] * times)[..., : signal.shape[-1] * times]
    )


def _peaks(signal: Any, fs: float) -> Any:
    energy = _smooth((np.gradient(_smooth(signal, 0.03 * fs), axis=1) ** 2).sum(0, keepdims=True), 0.12 * fs)[
        0
    ]
    tops = np.flatnonzero((energy[1:-1] > energy[:-2]) & (energy[1:-1] >= energy[2:])) + 1
    tops, taken, peaks = tops[energy[tops] > 0.1 * np.percentile(energy, 97)], np.zeros(len(energy), bool), []
    for top in tops[np.argsort(-energy[tops])]:
        if not taken[top]:
            peaks.append(top)
            taken[max(0, top - round(0.25 * fs)) : top + round(0.25 * fs)] = True
    return np.sort(np.array(peaks, int))


def _windows(signal: Any, places: Any, offsets: Any) -> Any:
    """(beats, channels, offsets), each about its own mean."""
    found = signal[:, (places[:, None] + offsets).clip(0, signal.shape[1] - 1)].transpose(1, 0, 2)
    return found - found.mean(2, keepdims=True)


def _sorted_into_kinds(fine: Any, places: Any, times: int, fs: float, fewest: int) -> tuple[Any, Any]:
    """Each beat's place, moved to where it fits best, and its kind, or -1."""
    offsets, kinds = times * np.arange(-round(QRS * fs), round(QRS * fs)), np.full(len(places), -1)
    shifts = np.arange(-round(0.02 * fs * times), round(0.02 * fs * times) + 1)
    for kind in range(MOST_KINDS):
        if len(free := np.flatnonzero(kinds < 0)) < fewest:
            break
        shifted = np.array([_windows(fine, places[free] + shift, offsets) for shift in shifts]).reshape(
            len(shifts), len(free), -1
        )
        own = shifted[len(shifts) // 2]
        usual, energies = own[((own - np.median(own, 0)) ** 2).sum(1).argmin()], (shifted**2).sum(2)
        for _ in range(3):
            distances = energies - 2 * shifted @ usual + usual @ usual
            best = distances.argmin(0)
            alike = np.flatnonzero(distances.min(0) <= ALIKE * (usual @ usual) + 1e-6)
            usual = shifted[best[alike], alike].mean(0) if len(alike) else usual
        if len(alike) < fewest:
            break
        kinds[free[alike]] = kind
        places[free[alike]] += shifts[best[alike]]
    return places[kinds >= 0], kinds[kinds >= 0]


def find(signal: Any, fs: float, fewest: int = FEWEST_BEATS) -> tuple[Any, Any, Any]:
    """Of a (channels, samples) signal: the beats' fine places, their kinds, and each kind's template."""
    times, before = fineness(fs), round(BEFORE * fs)
    fine = finer(signal, times)
    places, kinds = _sorted_into_kinds(fine, times * _peaks(signal, fs), times, fs, fewest)
    templates = np.zeros((kinds.max(initial=-1) + 1, len(signal), template_length(fs)))
    offsets = times * (np.arange(template_length(fs)) - before)
    for _ in range(3):  # neighbouring beats overlap, so each round fits what the last one left
        rest = finer(signal - predicted(places, kinds, templates, signal.shape[1], fs), times)
        for kind, template in enumerate(templates):
            mean = _windows(rest, places[kinds == kind], offsets).mean(0)
            first, last = mean[:, : before // 4].mean(1), mean[:, -before // 4 :].mean(1)
            template += mean - np.linspace(first, last, len(offsets), axis=1)
    return places, kinds, templates


def predicted(places: Any, kinds: Any, templates: Any, length: int, fs: float) -> Any:
    """The templates laid out at the beats' places. Where beats come close, one fades into the next."""
    times, before, size = fineness(fs), round(BEFORE * fs), template_length(fs)
    fine, signal = finer(templates, times), np.zeros((templates.shape[1], length + 2 * size + before))
    gaps = np.diff(places / times, prepend=-np.inf, append=np.inf)
    for at, (place, kind) in enumerate(zip(places, kinds, strict=True)):
        start, phase = -(-place // times), -place % times
        since = np.arange(size) - before + phase / times
        share = BEFORE / (BEFORE + AFTER)
        first, last = (
            min(before, share * gaps[at] + TAPER * fs / 2),
            min(size - before, (1 - share) * gaps[at + 1] + TAPER * fs / 2),
        )
        weight = (np.minimum(since + first, last - since) / (TAPER * fs)).clip(0, 1)
        signal[:, start - before + size :][:, :size] += fine[kind][:, phase::times] * weight
    return signal[:, size : size + length]
