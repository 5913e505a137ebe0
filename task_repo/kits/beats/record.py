"""A record as a submission sees it, and how records are stored in a prepared part."""

import dataclasses
from collections.abc import Iterator
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kits.beats.keys import Protocol
from runtime.parts import Part

MAX_RATIO_TERM = 100_000  # the resampling filter is 20 times as long


@dataclasses.dataclass  # not frozen, so that a submission may write `record.signal -= baseline`
class Record:
    """What `fit` and `predict` are given in a `beats` task.

    >>> record = Record("a", 360, ("MLII",), np.zeros((720, 1), np.float32), np.array([300]), np.array(["N"]))
    >>> record.unlabelled("hidden-0").labels is None
    True
    """

    name: str
    fs: int
    leads: tuple[str, ...]
    signal: NDArray[np.float32]  # (samples, leads), millivolts
    beats: NDArray[np.int64]  # sample positions of the scored beats, ascending
    labels: NDArray[np.str_] | None  # one letter for each beat; None when they are to be predicted

    def unlabelled(self, name: str) -> "Record":
        return dataclasses.replace(self, name=name, labels=None)


def scored_only(record: Record, protocol: dict[str, Any]) -> Record:
    """Keep the beats whose whole window lies inside the record."""
    before, after = protocol["window"]
    keep = (record.beats >= before) & (record.beats + after <= len(record.signal))
    labels = None if record.labels is None else record.labels[keep]
    return dataclasses.replace(record, beats=record.beats[keep], labels=labels)


def resampled(record: Record, ratio: Fraction) -> Record:
    """`ratio` times as many samples, with the beats moved to match."""
    from scipy.signal import resample_poly  # slow to import, and most records never need it

    up, down = ratio.numerator, ratio.denominator
    signal = resample_poly(record.signal, up, down, axis=0).astype(np.float32)
    return dataclasses.replace(
        record, signal=signal, beats=np.rint(record.beats * up / down).astype(np.int64)
    )


def read_records(part: Part, protocol: dict[str, Any]) -> Iterator[Record]:
    """The part's records one by one, at the protocol's rate."""
    keys = Protocol.of(protocol)
    classes, first = np.array(list(keys.classes)), keys.first_lead
    for stored in part.info["records"]:
        name = stored["name"]
        signal, beats, labels = (part.load(f"{name}.{array}") for array in ("signal", "beats", "labels"))
        named = (lead or "" for lead in stored["leads"])
        leads = tuple(first if lead.lower() == first.lower() else lead for lead in named)
        record = Record(name, protocol["fs"], leads, signal, beats, classes[labels])
        # Resampled here and not when stored: filters round differently from one machine to the next.
        if stored["fs"] != protocol["fs"]:
            ratio = Fraction(protocol["fs"]) / Fraction(str(stored["fs"]))
            record = resampled(record, ratio.limit_denominator(MAX_RATIO_TERM))
        yield scored_only(record, protocol)
