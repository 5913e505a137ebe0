"""The header of an EDF, EDF+ or BDF file, as recorders really fill it in."""

import math
import re
from dataclasses import dataclass
from pathlib import Path

from runtime.reading.signals import Unreadable

_BLOCK_BYTES = 256  # of the file's own fields, and of each channel's
_CHANNEL_FIELDS = {
    "label": 16,
    "transducer": 80,
    "unit": 8,
    "physical minimum": 8,
    "physical maximum": 8,
    "digital minimum": 8,
    "digital maximum": 8,
    "filters": 80,
    "number of samples": 8,
    "reserved": 32,
}
_LIMITS = ("physical minimum", "physical maximum", "digital minimum", "digital maximum")
# The micro sign and the letter mu in UTF-8, mu in Shift JIS and in GB 2312, and the sign in Latin-1 and DOS.
_MICRO = re.compile(b"^(\xc2\xb5|\xce\xbc|\x83\xca|\xa6\xcc|\xb5|\xe6)")
_ANNOTATIONS = ("edf annotations", "bdf annotations")


def _text(field: bytes) -> str:
    """Some writers end a field with NUL, and leave anything after that."""
    return field.partition(b"\0")[0].decode("latin-1").strip()


def _number(field: bytes, name: str) -> float:
    try:
        if math.isfinite(number := float(_text(field).replace(",", "."))):
            return number
    except ValueError:
        pass
    raise Unreadable(f"its header gives {_text(field)!r} as the {name}, which is no number")


def _count(field: bytes, name: str, least: int) -> int:
    if (number := _number(field, name)) < least or number % 1:
        raise Unreadable(f"its header gives {_text(field)!r} as the {name}, which cannot be")
    return int(number)


@dataclass(frozen=True)
class Channel:
    label: str
    unit: str
    columns: slice  # its bytes in each data record
    samples: int  # in each data record
    limits: tuple[bytes, ...]  # as written, since only a lead that is kept needs them

    @property
    def holds_annotations(self) -> bool:
        return self.label.lower() in _ANNOTATIONS

    def calibration(self) -> tuple[float, float]:
        """The physical value is the digital one plus the first, times the second."""
        low, high, digital_low, digital_high = (
            _number(field, f"{name} of {self.label!r}")
            for field, name in zip(self.limits, _LIMITS, strict=True)
        )
        if low == high or digital_low == digital_high:
            raise Unreadable(f"its lead {self.label!r} has no calibration, as its minimum equals its maximum")
        step = (high - low) / (digital_high - digital_low)
        return high / step - digital_high, step


@dataclass(frozen=True)
class Header:
    size: int  # in bytes
    sample_bytes: int
    records: int
    record_bytes: int
    record_seconds: float
    may_have_gaps: bool
    channels: list[Channel]


def _channels(block: bytes, count: int, sample_bytes: int) -> list[Channel]:
    fields, start = {}, 0
    for name, width in _CHANNEL_FIELDS.items():
        fields[name] = [block[start + at * width :][:width] for at in range(count)]
        start += count * width
    channels, start = [], 0
    for at, label in enumerate(map(_text, fields["label"])):
        samples = _count(fields["number of samples"][at], f"number of samples of {label!r}", 0)
        columns = slice(start, start := start + samples * sample_bytes)
        unit = _text(_MICRO.sub(b"u", fields["unit"][at].strip()))
        channels.append(Channel(label, unit, columns, samples, tuple(fields[name][at] for name in _LIMITS)))
    return channels


def read_header(file: Path) -> Header:
    with file.open("rb") as stream:
        own = stream.read(_BLOCK_BYTES)
        is_bdf = own[1:8] == b"BIOSEMI"  # whatever the file is called
        if len(own) < _BLOCK_BYTES or not (is_bdf or _text(own[:8]) in ("0", "")):
            raise Unreadable(f"{file.name} does not begin as an EDF or BDF file does")
        count = _count(own[252:256], "number of signals", 1)
        block = stream.read(count * _BLOCK_BYTES)
    size, sample_bytes = (1 + count) * _BLOCK_BYTES, 3 if is_bdf else 2
    if len(block) < count * _BLOCK_BYTES:
        raise Unreadable(f"{file.name} ends inside its header")
    if _count(own[184:192], "size of the header", 0) != size:
        raise Unreadable(f"its header gives {_text(own[184:192])} as its own size, but has {size} bytes")
    channels = _channels(block, count, sample_bytes)
    record_bytes = channels[-1].columns.stop
    whole_records = (file.stat().st_size - size) // max(1, record_bytes)
    # A recorder that was not stopped in order leaves -1 or 0, or the count of its last update.
    if _count(own[236:244], "number of data records", -1) > whole_records:
        raise Unreadable(f"{file.name} is shorter than its header says")
    seconds = _number(own[244:252], "duration of a data record")
    return Header(size, sample_bytes, whole_records, record_bytes, seconds, own[195:197] == b"+D", channels)
