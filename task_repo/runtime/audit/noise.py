"""Recorded noise, for the audit's robustness curve."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from runtime.parts import Part


def with_noise(part: Part, fs: int, snr_db: float) -> Callable[[NDArray[Any]], NDArray[np.float32]]:
    """A function that adds a seeded stretch of the part's records, mixed at equal power, to a signal.

    The ratio is that of the variances, lead by lead, over the whole (samples, leads) signal.
    """
    from scipy.signal import resample_poly

    kinds = [part.load(name).astype(np.float32) for name in sorted(part.arrays)]
    mixed = sum((kind - kind.mean(0)) / kind.std(0) for kind in kinds)
    noise = resample_poly(mixed, fs, part.info["fs"], axis=0)
    random = np.random.default_rng(0)

    def add(signal: NDArray[Any]) -> NDArray[np.float32]:
        noisy = signal.astype(np.float32)
        for lead in range(signal.shape[1]):
            samples = random.integers(len(noise)) + np.arange(len(signal))
            stretch = noise[samples % len(noise), lead % noise.shape[1]]
            noisy[:, lead] += (
                (stretch - stretch.mean()) / stretch.std() * noisy[:, lead].std() / 10 ** (snr_db / 20)
            )
        return noisy

    return add
