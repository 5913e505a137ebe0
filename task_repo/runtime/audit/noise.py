"""Recorded noise, for the audit's robustness curve."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from runtime.build import Build
from runtime.parts import Part


def build_noise(build: Build) -> None:
    """Store WFDB records that hold only noise, all of one length and rate."""
    import wfdb

    for record in build.records:
        header, _ = (build.fetch(build.sources[0], f"{record['name']}.{kind}") for kind in ("hea", "dat"))
        stored = wfdb.rdrecord(str(header.with_suffix("")), physical=False, return_res=16)
        build.save(record["name"], stored.d_signal)
        build.info["fs"] = int(stored.fs)
    build.counts = {"records": len(build.records)}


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
