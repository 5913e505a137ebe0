"""What real use brings: each record in three equal stretches, one clean, one noisy and one with a lead off.

A record goes to the submission once and whole, so no clean copy can lend its answers to a noisy one.
"""

import dataclasses
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kits.beats.record import Record
from runtime.parts import Part
from runtime.scores.conditions import CONDITIONS, Noise

QRS_SECONDS = 0.05  # on each side of a beat


def _qrs_height(record: Record) -> NDArray[Any]:
    if not len(record.beats):
        return np.zeros(len(record.leads))
    reach = round(QRS_SECONDS * record.fs)
    samples = (record.beats[:, None] + np.arange(-reach, reach + 1)).clip(0, len(record.signal) - 1)
    return np.asarray(np.median(np.ptp(record.signal[samples], axis=1), axis=0))


class Conditions:
    """`noise` holds records of noise alone, which are mixed at equal power."""

    def __init__(self, noise: Part, fs: int) -> None:
        self._noise = Noise(noise, fs)

    def apply(self, record: Record, number: int) -> tuple[Record, NDArray[np.str_]]:
        """The changed record, and each beat's condition. `number` seeds the order, lead and noise."""
        order, random = np.roll(CONDITIONS, number % len(CONDITIONS)), np.random.default_rng(number)
        edges = np.linspace(0, len(record.signal), len(order) + 1).astype(int)
        stretches, heights = (
            dict(zip(order, np.split(record.signal, edges[1:-1]), strict=True)),
            _qrs_height(record),
        )
        changed = {
            name: self._noise.under(name, stretches[name], number, heights, random) for name in CONDITIONS
        }
        leads = tuple(f"lead{lead + 1}" for lead in range(len(record.leads)))
        signal = np.concatenate([changed[name] for name in order])
        of_beats = order[np.searchsorted(edges[1:-1], record.beats, side="right")]
        return dataclasses.replace(record, signal=signal, leads=leads), of_beats
