"""A WFDB header, put into the form that wfdb reads rightly.

wfdb matches each line only as far as it can. It would take `µV` for volts and a gain of `1E3` for 1, and it
refuses the older Challenge headers for their dates and record names, which nothing here needs.
"""

import re
from dataclasses import dataclass
from pathlib import Path

import webencodings

from runtime.reading.signals import Unreadable

MAX_HEADER_BYTES = 16 << 20
_DECIMAL = r"(?:\d+\.?\d*|\.\d+)"
_RECORD_LINE = re.compile(
    rf"[^\s/]+(?:/(?P<segments>\d+))?\s+(?P<leads>\d+)"
    rf"(?:\s+(?P<fs>{_DECIMAL}(?:[eE][-+]?\d+)?)(?:/\S*)?(?:\s+(?P<length>\d+)(?:\s.*)?)?)?"
)
_LEAD_LINE = re.compile(
    r"(?P<file>[^\s/]+)\s+(?P<format>\d+(?:x\d+)?(?::\d+)?(?:\+\d+)?)"
    rf"(?:\s+(?P<gain>[-+]?{_DECIMAL}(?:[eE][-+]?\d+)?(?:\(-?\d+\))?)(?:/(?P<unit>\S*))?(?P<rest>\s.*)?"
    r"|(?P<name>\s+[^\W\d].*))?"
)
_SEGMENT_LINE = re.compile(r"([^\s/]+)\s+(\d+)(?:\s.*)?")
# What one lead's line has of its own: first value, checksum, block size and name.
_OWN_FIELDS = re.compile(r"(?P<shared>.*?)\s+(?P<own>-?\d+\s+-?\d+\s+\d+\s+[^\W\d]\S*)")


@dataclass(frozen=True)
class LeadLine:
    file: str
    unit: str
    fields: str  # the line after the file's name, without the unit


@dataclass(frozen=True)
class Header:
    fs: float  # frames a second
    length: int | None  # in frames
    leads: list[LeadLine]
    segments: list[tuple[str, int]]  # names and lengths
    mended: bool = False
    possible_lengths: tuple[int, ...] = ()  # where the length ran into the next line


def _lines(file: Path) -> list[str]:
    if file.stat().st_size > MAX_HEADER_BYTES:
        raise Unreadable(f"{file.name} is larger than the limit of {MAX_HEADER_BYTES >> 20} MiB")
    text, _ = webencodings.decode(file.read_bytes(), "utf-8", "replace")
    return [line.strip() for line in text.splitlines() if line.strip()]


def read_comments(file: Path) -> dict[str, str]:
    """`#Age: 85` and `# Age: 85` alike, under lower-case keys."""
    pairs = (line.lstrip("#").partition(":") for line in _lines(file) if line.startswith("#"))
    return {key.strip().lower(): value.strip() for key, _, value in pairs}


def read_header(file: Path) -> Header:
    first, *rest = [line for line in _lines(file) if not line.startswith("#")] or [""]
    lengths: tuple[int, ...] = ()
    stated, found = first.split()[1:2], len(rest)
    if stated and stated[0].isdecimal() and "/" not in first.split()[0] and 0 < found < int(stated[0]):
        rest = _parted(rest)
        if len(rest) + 1 == int(stated[0]):
            first, rest, lengths = _first_lead_restored(first, rest)
    if not (record := _RECORD_LINE.fullmatch(first)) or not float(record["fs"] or 250):
        raise Unreadable(f"the first line of {file.name} is malformed")
    if len(rest) != int(record["segments"] or record["leads"]):
        raise Unreadable(f"{file.name} lacks a line for each of its leads or segments, or has more")
    lines = [(_SEGMENT_LINE if record["segments"] else _LEAD_LINE).fullmatch(line) for line in rest]
    if None in lines:
        raise Unreadable(f"the line {rest[lines.index(None)]!r:.100} of {file.name} is malformed")
    fs, length, matches = float(record["fs"] or 250), int(record["length"] or 0) or None, filter(None, lines)
    if record["segments"]:
        return Header(fs, length, [], [(match[1], int(match[2])) for match in matches])
    return Header(fs, length, [*map(_lead_line, matches)], [], len(rest) != found, lengths)


def _lead_line(match: re.Match[str]) -> LeadLine:
    gain = (match["gain"] or "0").lower().removeprefix("+")
    # U+FFFD is what a micro sign in Latin-1 decodes to.
    unit = re.sub("^[\u00b5\u03bc\ufffd]", "u", match["unit"] or "mV")
    return LeadLine(match["file"], unit, f"{match['format']} {gain}/u{match['rest'] or match['name'] or ''}")


def _parted(lines: list[str]) -> list[str]:
    """Leads' lines that lost only the line end between them."""
    file = re.escape(lines[0].split()[0])
    return [part.strip() for line in lines for part in re.split(rf"(?<=.)(?={file}\s+\d)", line)]


def _first_lead_restored(first: str, rest: list[str]) -> tuple[str, list[str], tuple[int, ...]]:
    """Where the first two lines ran together, perhaps losing the start of the second.

    That start is taken from the other leads, if they all agree and what is left of it fits. The reader then
    insists on the length and on every checksum.
    """
    starts = {match and " ".join(match["shared"].split()) for match in map(_OWN_FIELDS.fullmatch, rest)}
    merged, start = _OWN_FIELDS.fullmatch(first), starts.pop()
    if merged and start and not starts and len(words := merged["shared"].split()) > 3:
        seam = " ".join(words[3:])
        cuts = (at for at in range(1, min(len(seam), 12) + 1) if seam[:at].isdecimal())
        if lengths := tuple(int(seam[:at]) for at in cuts if start.endswith(seam[at:].strip())):
            return " ".join(words[:3]), [f"{start} {merged['own']}", *rest], lengths
    return first, rest, ()
