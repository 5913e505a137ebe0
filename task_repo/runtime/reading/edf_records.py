"""The reader of EDF, EDF+ and BDF files. Of a night's many channels it holds only those that are wanted."""

import contextlib
import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from runtime.reading.edf_headers import Channel, Header, read_header
from runtime.reading.signals import (
    Annotations,
    Fetch,
    Lead,
    Signals,
    Unreadable,
    blaming,
    in_a_millivolt,
    position_of,
    within_limit,
)

CHUNK_BYTES = 1 << 20
_KIND = re.compile(r"^E[CK]G[ _-]+(?=\S)", re.IGNORECASE)  # EDF+ calls lead II `ECG II`
_TIMED_TEXTS = re.compile(rb"([-+]\d+\.?\d*)(?:\x15(\d+\.?\d*))?\x14([^\0]*)\x14")


def is_edf(name: str) -> bool:
    return name.lower().endswith((".edf", ".bdf"))


def _stored(file: Path, header: Header, channels: Sequence[Channel]) -> list[NDArray[np.uint8]]:
    """Each channel's bytes, with a row for each data record."""
    found = [np.empty((header.records, each.samples * header.sample_bytes), np.uint8) for each in channels]
    at_a_time = max(1, CHUNK_BYTES // header.record_bytes)
    with file.open("rb") as stream:
        stream.seek(header.size)
        for start in range(0, header.records, at_a_time):
            count = min(at_a_time, header.records - start)
            chunk = np.frombuffer(stream.read(count * header.record_bytes), np.uint8).reshape(count, -1)
            for own, channel in zip(found, channels, strict=True):
                own[start : start + count] = chunk[:, channel.columns]
    return found


def _digital(stored: NDArray[np.uint8], sample_bytes: int) -> NDArray[np.int32]:
    """Little-endian and signed."""
    widened = np.zeros((stored.size // sample_bytes, 4), np.uint8)
    widened[:, -sample_bytes:] = stored.reshape(-1, sample_bytes)
    return np.asarray(widened.view("<i4")[:, 0] >> 8 * (4 - sample_bytes), np.int32)


def _timed_texts(file: Path, header: Header) -> Iterator[list[tuple[float, float, list[bytes]]]]:
    """For each data record: onsets, durations and texts. The first onset is that of the record itself."""
    for rows in zip(*_stored(file, header, [c for c in header.channels if c.holds_annotations]), strict=True):
        found = _TIMED_TEXTS.findall(b"\0".join(row.tobytes() for row in rows))
        yield [(float(onset), float(length or 0), texts.split(b"\x14")) for onset, length, texts in found]


def _refuse_gaps(file: Path, header: Header, sample_seconds: float) -> None:
    """Many recorders mark every file as one that may have gaps."""
    onsets = np.array([each[0][0] if each else np.nan for each in _timed_texts(file, header)])
    late = np.abs(onsets - onsets[:1] - header.record_seconds * np.arange(len(onsets)))
    if not len(onsets) or np.isnan(onsets).any():
        raise Unreadable("it may have gaps in time, and does not say when its data records begin")
    if len(gaps := np.flatnonzero(late > sample_seconds / 2)):
        raise Unreadable(f"it has a gap in time after {gaps[0] * header.record_seconds:g} s")


def _name(channel: Channel) -> str:
    return _KIND.sub("", channel.label)


def _chosen(channels: list[Channel], leads: Sequence[str] | None, notes: Counter[str]) -> list[Channel]:
    if leads:
        names = [_name(each) for each in channels]
        chosen = [channels[position_of(_KIND.sub("", lead), names)] for lead in leads]
        if odd := next((each for each in chosen if not in_a_millivolt(each.unit)), None):
            raise Unreadable(f"its lead {odd.label!r} has the unit {odd.unit!r}, which is no unit of voltage")
        return chosen
    if not (voltages := [each for each in channels if in_a_millivolt(each.unit)]):
        units = ", ".join(sorted({repr(each.unit) for each in channels}))
        raise Unreadable(f"none of its channels is in a unit of voltage; they have {units:.200}")
    calibrated = []
    for channel in voltages:
        with contextlib.suppress(Unreadable):
            channel.calibration()
            calibrated.append(channel)
    notes.update(
        other_channels_left_out=len(channels) - len(voltages),
        uncalibrated_channels_left_out=len(voltages) - len(calibrated),
    )
    return calibrated or voltages  # which then fail, with their cause


def read_edf(fetch: Fetch, name: str, gain: float | None, leads: Sequence[str] | None) -> Signals:
    file, notes = fetch(name), Counter[str]()
    with blaming(name):
        header = read_header(file)
        if not (
            channels := [each for each in header.channels if each.samples and not each.holds_annotations]
        ):
            raise Unreadable("it holds only annotations, and no signal")
        if not header.records or header.record_seconds <= 0:
            raise Unreadable("it has no data record, or its header gives them no duration")
        chosen = _chosen(channels, leads, notes)
        counts = [each.samples for each in chosen]
        within_limit(max(counts) * header.records * len(counts))
        if header.may_have_gaps:
            _refuse_gaps(file, header, header.record_seconds / max(counts))
        frames, found = math.gcd(*counts), []
        for channel, stored in zip(chosen, _stored(file, header, chosen), strict=True):
            digital = _digital(stored, header.sample_bytes)
            if gain:
                millivolts = digital / gain
            else:
                offset, step = channel.calibration()
                millivolts = (digital + offset) * step / (in_a_millivolt(channel.unit) or 1)
            found.append(Lead(_name(channel), channel.samples // frames, digital, millivolts))
    return Signals(name, frames / header.record_seconds, found, +notes)


def _decoded(text: bytes) -> str:
    try:
        return text.decode()
    except UnicodeDecodeError:  # the standard asks for UTF-8, and older recorders write Latin-1
        return text.decode("latin-1")


def annotations_inside(file: Path, fs: float) -> Annotations | None:
    """None if the file has no channel for them."""
    header = read_header(file)
    if not any(channel.holds_annotations for channel in header.channels):
        return None
    timed = [each for record in _timed_texts(file, header) for each in record]
    start = timed[0][0] if timed and not timed[0][2][0] else 0  # a file may begin within a second
    marks = [(at - start, length, _decoded(text)) for at, length, texts in timed for text in texts if text]
    marks.sort(key=lambda mark: mark[0])
    positions = np.rint([onset * fs for onset, _, _ in marks]).astype(np.int64)
    durations = np.rint([length * fs for _, length, _ in marks]).astype(np.int64)
    texts = np.array([text for _, _, text in marks], str)
    return Annotations(positions, texts, texts, durations)
