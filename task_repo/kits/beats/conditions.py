"""What real use brings: each record in three equal stretches, one clean, one noisy and one with a lead off.

A record goes to the submission once and whole, so no clean copy can lend its answers to a noisy one.
"""

import dataclasses
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kits.beats.record import Record
from runtime.parts import Part

CONDITIONS = ("clean", "noisy", "lead_off")
SNR_DB = 6
LEAD_OFF_MV = 0.01
QRS_SECONDS = 0.05  # on each side of a beat

Array = NDArray[Any]


def _level(noise: Array, fs: int) -> Array:
    """Lead by lead, the median deviation over one-second windows."""
    windows = noise[: len(noise) // fs * fs].reshape(-1, fs, noise.shape[1])
    return np.asarray(np.median(windows.std(1), axis=0))


def _qrs_height(record: Record) -> Array:
    reach = round(QRS_SECONDS * record.fs)
    samples = (record.beats[:, None] + np.arange(-reach, reach + 1)).clip(0, len(record.signal) - 1)
    return np.asarray(np.median(np.ptp(record.signal[samples], axis=1), axis=0))


class Conditions:
    """`noise` holds records of noise alone, which are mixed at equal power."""

    def __init__(self, noise: Part, fs: int) -> None:
        kinds, stored_fs = [noise.load(name).astype(float) for name in sorted(noise.arrays)], noise.info["fs"]
        mixed = np.sum([(kind - kind.mean(0)) / _level(kind, stored_fs) for kind in kinds], axis=0)
        if stored_fs != fs:
            from scipy.signal import resample_poly  # slow to import

            mixed = resample_poly(mixed, *Fraction(fs, stored_fs).as_integer_ratio(), axis=0)
        self._noise = mixed / _level(mixed, fs)

    def apply(self, record: Record, number: int) -> tuple[Record, NDArray[np.str_]]:
        """The changed record, and each beat's condition. The order and the lead go round with `number`."""
        order, random = np.roll(CONDITIONS, number), np.random.default_rng(number)
        edges = np.linspace(0, len(record.signal), len(order) + 1).astype(int)
        signal = record.signal.copy()
        stretches = dict(zip(order, np.split(signal, edges[1:-1]), strict=True))
        noisy, lead_off, leads = stretches["noisy"], stretches["lead_off"], signal.shape[1]
        # As for a sine wave, the signal's power is the square of its height, peak to peak, over 8.
        heights = _qrs_height(record) if len(record.beats) else np.zeros(leads)
        samples = (random.integers(len(self._noise)) + np.arange(len(noisy))) % len(self._noise)
        noise = self._noise[samples][:, np.arange(leads) % self._noise.shape[1]]
        noisy += noise * heights / 8**0.5 / 10 ** (SNR_DB / 20)
        lead_off[:, number % leads] = random.normal(0, LEAD_OFF_MV, len(lead_off))
        names = tuple(f"ECG{lead + 1}" for lead in range(leads))
        changed = dataclasses.replace(record, signal=signal, leads=names)
        return changed, order[np.searchsorted(edges[1:-1], record.beats, side="right")]
