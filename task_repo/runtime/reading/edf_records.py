"""The reader of EDF, EDF+ and BDF files, on edfio."""

import math
import re
from collections import Counter
from collections.abc import Sequence

import edfio
import numpy as np

from runtime.reading.signals import (
    Fetch,
    Lead,
    Signals,
    Unreadable,
    blaming,
    decoding,
    in_a_millivolt,
    within_limit,
)

_KIND = re.compile(r"^E[CK]G[ _-]+(?=\S)", re.IGNORECASE)  # EDF+ calls lead II `ECG II`
_RECORD_COUNT = slice(236, 244)  # of the header's bytes


def _lead(
    signal: edfio.EdfSignal | edfio.BdfSignal, per_frame: int, units: float, gain: float | None
) -> Lead:
    if signal.digital_min == signal.digital_max or signal.physical_min == signal.physical_max:
        raise Unreadable(f"its lead {signal.label!r} has no calibration")
    millivolts = signal.digital / gain if gain else signal.data / units
    return Lead(_KIND.sub("", signal.label), per_frame, signal.digital.astype(np.int32), millivolts)


def read_edf(fetch: Fetch, name: str, gain: float | None) -> Signals:
    file = fetch(name)
    with blaming(name), decoding("edfio", file.name):
        within_limit(file.stat().st_size // 2)
        read = edfio.read_bdf if name.lower().endswith(".bdf") else edfio.read_edf
        stored = read(file, header_encoding="latin-1")
        with file.open("rb") as stream:  # edfio corrects this count, and only warns
            if int(stream.read(_RECORD_COUNT.stop)[_RECORD_COUNT]) > stored.num_data_records:
                raise Unreadable(f"{file.name} is shorter than its header says")
        if not stored.num_data_records or not stored.is_continuous:
            raise Unreadable("it is empty, or has gaps in time")
        signals: Sequence[edfio.EdfSignal | edfio.BdfSignal] = stored.signals
        units = (in_a_millivolt(each.physical_dimension.replace("\xb5", "u")) for each in signals)
        voltages = [(signal, unit) for signal, unit in zip(signals, units, strict=True) if unit]
        if not voltages:
            raise Unreadable("none of its channels is in a unit of voltage")
        counts = [signal.samples_per_data_record for signal, _ in voltages]
        within_limit(math.lcm(*counts) * stored.num_data_records * len(counts))
        frames = math.gcd(*counts)
        leads = [
            _lead(signal, signal.samples_per_data_record // frames, unit, gain) for signal, unit in voltages
        ]
    notes = Counter(other_channels_left_out=len(signals) - len(leads))
    return Signals(name, frames / stored.data_record_duration, leads, +notes)
