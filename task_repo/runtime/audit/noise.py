"""Recorded noise, for the audit's robustness curve."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from runtime.build import Build
from runtime.faults import Fault
from runtime.parts import Part
from runtime.wfdb_records import read_signals


def build_noise(build: Build) -> None:
    """Store WFDB records that hold only noise, all of one length and rate."""
    shapes = set()
    for name in (record["name"] for record in build.records):
        signals = read_signals(partial(build.fetch, build.sources[0]), name)
        shapes |= {(signals.fs, len(signals.leads), len(lead.samples)) for lead in signals.leads}
        if (
            len(shapes) > 1
            or signals.fs % 1
            or any(np.isnan(lead.millivolts).any() for lead in signals.leads)
        ):
            raise Fault(
                f"The noise record {name} must have no missing sample, a whole number as its rate, and the "
                "same rate, length and number of leads as the others. Choose other records."
            )
        samples = np.column_stack([lead.samples for lead in signals.leads])
        narrow = samples.astype(np.int16)
        build.save(build.short_name(name), narrow if np.array_equal(narrow, samples) else samples)
        build.note(name, signals.notes)
        build.info["fs"] = signals.fs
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
