"""A WFDB record as the inclusion rules take it."""

import numpy as np

from public.rules import Excluded, Stored
from runtime.reading.records import read_signals
from runtime.reading.signals import Fetch, Unreadable


def read_stored(fetch: Fetch, path: str, gain: float | None = None) -> Stored:
    """`gain` overrules the header's."""
    try:
        signals = read_signals(fetch, path, gain=gain)
    except Unreadable as error:
        raise Excluded("unreadable", str(error.__cause__)) from error
    if len({lead.per_frame for lead in signals.leads}) > 1:
        raise Excluded("wrong_rate", "its leads are sampled at different rates")
    return Stored(
        np.array([lead.samples for lead in signals.leads]),
        np.array([lead.millivolts for lead in signals.leads]),
        [lead.name for lead in signals.leads],
        signals.fs,
        intact="wrong_checksums" not in signals.notes,
        repairs=tuple(signals.notes),
    )
