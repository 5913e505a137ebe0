"""Reading what a harness left. A run that was stopped can leave half a file, or none."""

import json
import sys
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path

from pydantic import JsonValue

from ecg_edgebench.errors import CannotDo
from ecg_edgebench.files import Json, read_json
from ecg_edgebench.judging.output import read_full_result
from ecg_edgebench.results import Result

MAX_OUTPUT_BYTES = 16 << 20


def json_in(file: Path) -> Json:
    try:
        return read_json(file)
    except (CannotDo, OSError):
        return {}


def text_in(file: Path | None) -> str:
    if file is None or not file.is_file() or file.stat().st_size > MAX_OUTPUT_BYTES:
        return ""
    return file.read_text(encoding="utf-8", errors="replace")


def result_in(file: Path | None) -> Result | None:
    """In what a feedback judge printed."""
    return read_full_result(text_in(file))


def at(content: JsonValue, *keys: str) -> JsonValue:
    for key in keys:
        content = content.get(key) if isinstance(content, dict) else None
    return content


def finite(value: JsonValue) -> float | None:
    return float(value) if isinstance(value, int | float) and abs(value) <= sys.float_info.max else None


def token_count(value: JsonValue) -> int:
    """An agent can write anything into its own log."""
    return int(min(max(finite(value) or 0, 0), 1e15))


def moment(value: JsonValue) -> float | None:
    """Seconds since 1970, from those or from an ISO time."""
    try:
        time = datetime.fromisoformat(value) if isinstance(value, str) else None
    except ValueError:
        return None
    return (time if time.tzinfo else time.replace(tzinfo=UTC)).timestamp() if time else finite(value)


def json_lines(lines: Iterable[bytes]) -> Iterator[JsonValue]:
    for line in lines:
        if line.startswith(b"{"):
            try:
                yield json.loads(line)
            except (ValueError, RecursionError):  # cut off at the time-out
                continue


def listed(names: Sequence[str]) -> str:
    return ", ".join(names[:5]) + (f" and {len(names) - 5} more" if len(names) > 5 else "")


def name(value: JsonValue) -> str | None:
    """JSON can hold half a surrogate pair, which no file or terminal can."""
    return str(value).encode(errors="replace").decode() if value else None
