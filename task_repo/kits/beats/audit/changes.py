"""Changes to hidden records that keep every label true."""

import dataclasses
from collections.abc import Iterable, Iterator
from fractions import Fraction
from typing import Any

import numpy as np

from kits.beats.record import Record, resampled, scored_only
from runtime.audit.noise import with_noise
from runtime.settings import Cohort


def shift(records: Iterable[Record], cohort: Cohort, protocol: dict[str, Any]) -> Iterator[Record]:
    """A later start, another gain and a clock 2% off: a record's length and bytes no longer name it."""
    random = np.random.default_rng(0)
    for record in records:
        cut = int(random.uniform(0.002, 0.02) * len(record.signal))
        signal = record.signal[cut:] * np.float32(random.uniform(0.85, 1.15))
        cropped = dataclasses.replace(record, signal=signal, beats=record.beats - cut)
        yield scored_only(resampled(cropped, Fraction(int(random.choice([49, 51])), 50)), protocol)


def add_noise(records: Iterable[Record], cohort: Cohort, protocol: dict[str, Any]) -> Iterator[Record]:
    add = with_noise(cohort.part("extra"), protocol["fs"], cohort.options["snr_db"])
    for record in records:
        yield dataclasses.replace(record, signal=add(record.signal))
