"""16-bit WFDB records, in `.dat` or `.mat` files, with headers of the old and the new style.

The wfdb library refuses the older Challenge headers, whose record name ends in `.mat`.
"""

import re
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import numpy as np

from public.rules import Excluded, Stored

MISSING = -32768  # WFDB's mark for a sample that was not recorded
_NUMBER = r"\d+(?:\.\d*)?(?:[eE][-+]?\d+)?"
_RECORD_LINE = re.compile(rf"\S+\s+(?P<leads>\d+)\s+(?P<fs>{_NUMBER})(?:/\S+)?\s+(?P<length>\d+)(?:\s.*)?")
_LEAD_LINE = re.compile(
    rf"(?P<file>\S+)\s+16(?:x1)?(?:\+(?P<offset>\d+))?\s+"
    rf"(?P<gain>{_NUMBER})(?:\((?P<baseline>-?\d+)\))?(?:/(?P<unit>(?i:mV|uV|V)))?\s+"
    r"\d+\s+(?P<zero>-?\d+)\s+-?\d+\s+(?P<checksum>-?\d+)\s+\d+\s+(?P<name>.+)"
)
_UNITS_PER_MILLIVOLT = {"mv": 1.0, "uv": 1000.0, "v": 0.001}


@dataclass(frozen=True)
class Lead:
    name: str
    gain: float  # steps in a millivolt
    baseline: int
    checksum: int


@dataclass(frozen=True)
class Layout:
    suffix: str  # of the file of samples
    offset: int
    fs: float
    length: int
    leads: list[Lead]


def _lines(header: Path) -> list[str]:
    text = header.read_text(encoding="utf-8-sig", errors="replace")
    return [line.strip() for line in text.splitlines() if line.strip()]


def read_comments(header: Path) -> dict[str, str]:
    """`#Age: 85` and `# Age: 85` alike, under lower-case keys."""
    pairs = (line.lstrip("#").partition(":") for line in _lines(header) if line.startswith("#"))
    return {key.strip().lower(): value.strip() for key, _, value in pairs}


def read_layout(header: Path) -> Layout:
    first, *rest = [line for line in _lines(header) if not line.startswith("#")] or [""]
    record = _RECORD_LINE.fullmatch(first)
    lines = [match for line in rest if (match := _LEAD_LINE.fullmatch(line))]
    if not (record and len(lines) == len(rest) == int(record["leads"])):
        raise Excluded("unreadable", "its header is malformed, or not of a 16-bit record in volts")
    if len({(line["file"], line["offset"]) for line in lines}) != 1:
        raise Excluded("unreadable", "its leads are not in one file")
    leads = [
        Lead(
            line["name"],
            float(line["gain"]) * _UNITS_PER_MILLIVOLT[(line["unit"] or "mV").lower()],
            int(line["baseline"] or line["zero"]),
            int(line["checksum"]),
        )
        for line in lines
    ]
    suffix, offset = PurePosixPath(lines[0]["file"]).suffix, int(lines[0]["offset"] or 0)
    return Layout(suffix, offset, float(record["fs"]), int(record["length"]), leads)


def read_samples(file: Path, layout: Layout, gain: float | None = None) -> Stored:
    """`gain` overrules the header's."""
    leads, content = layout.leads, file.read_bytes()[layout.offset :]
    if len(content) != 2 * len(leads) * layout.length:
        raise Excluded("unreadable", f"{file.name} is not of the length that its header gives")
    gains = np.array([[gain or lead.gain] for lead in leads])
    if not gains.all():
        raise Excluded("unreadable", "a lead has no gain")
    samples = np.ascontiguousarray(np.frombuffer(content, "<i2").reshape(layout.length, len(leads)).T)
    millivolts = (samples - np.array([[float(lead.baseline)] for lead in leads])) / gains
    millivolts[samples == MISSING] = np.nan
    sums = samples.sum(1, dtype=np.int64).tolist()
    intact = all((total - lead.checksum) % 65536 == 0 for total, lead in zip(sums, leads, strict=True))
    return Stored(samples, millivolts, [lead.name for lead in leads], layout.fs, intact)
