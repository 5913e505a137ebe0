"""What real use brings to a signal: recorded noise, and a lead that has come off."""

from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

from runtime.parts import Part

CONDITIONS = ("clean", "noisy", "lead_off")
SNR_DB = 6
LEAD_OFF_MV = 0.01

Array = NDArray[Any]


def _second_by_second(signal: Array, fs: float) -> Array:
    size = min(round(fs), len(signal))
    return signal[: len(signal) // size * size].reshape(-1, size, signal.shape[1])


def _level(noise: Array, fs: float) -> Array:
    """Lead by lead, the median deviation over one-second windows."""
    return np.asarray(np.median(_second_by_second(noise, fs).std(1), axis=0))


class Noise:
    """A part's records of noise alone, mixed at equal power, at the rate `fs`.

    Its level, the median deviation over one-second windows, is 1 in each lead. Take each `seed` from the
    hidden part's `secret`, so that no worker can work out which stretch it gets.
    """

    def __init__(self, part: Part, fs: float) -> None:
        kinds, stored_fs = [part.load(name).astype(float) for name in sorted(part.arrays)], part.info["fs"]
        mixed = np.sum([(kind - kind.mean(0)) / _level(kind, stored_fs) for kind in kinds], axis=0)
        if stored_fs != fs:
            from scipy.signal import resample_poly  # slow to import

            ratio = Fraction(fs / stored_fs).limit_denominator(10_000)
            mixed = resample_poly(mixed, *ratio.as_integer_ratio(), axis=0)
        self._samples, self._fs = mixed / _level(mixed, fs), fs

    def stretch(self, shape: tuple[int, ...], seed: int | np.random.Generator) -> Array:
        """Of the shape (samples, leads), from a place that the seed chooses."""
        start = np.random.default_rng(seed).integers(len(self._samples))
        samples = self._samples.take(start + np.arange(shape[0]), 0, mode="wrap")
        return np.asarray(samples.take(np.arange(shape[1]), 1, mode="wrap"))

    def under(
        self,
        condition: str,
        signal: Array,
        seed: int,
        heights: Array | None = None,
        random: np.random.Generator | None = None,
    ) -> Array:
        """A copy of a (samples, leads) signal in millivolts, as it is `clean`, `noisy` or with a `lead_off`.

        Noise comes at 6 dB against each lead's QRS `heights`, by default its median height in a second.
        """
        changed, random = signal.copy(), random or np.random.default_rng(seed)
        if condition == "noisy":
            if heights is None:
                heights = np.median(np.ptp(_second_by_second(signal, self._fs), axis=1), axis=0)
            # As for a sine wave, the signal's power is the square of its height, peak to peak, over 8.
            changed += self.stretch(signal.shape, random) * heights / 8**0.5 / 10 ** (SNR_DB / 20)
        elif condition == "lead_off":
            changed[:, seed % signal.shape[1]] = random.normal(0, LEAD_OFF_MV, len(signal))
        return changed
