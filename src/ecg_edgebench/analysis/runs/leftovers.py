"""Reading what a harness left. A run that was stopped can leave half a file, or none."""

import math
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
    return float(value) if isinstance(value, int | float) and math.isfinite(value) else None


def name(value: JsonValue) -> str | None:
    """JSON can hold half a surrogate pair, which no file or terminal can."""
    return str(value).encode(errors="replace").decode() if value else None
