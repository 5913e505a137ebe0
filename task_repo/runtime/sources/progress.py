"""Progress on standard error."""

import sys
from typing import TYPE_CHECKING, Any, NoReturn, TypeAlias

from tqdm import tqdm

if TYPE_CHECKING:
    Meter: TypeAlias = tqdm[NoReturn]
else:
    Meter = tqdm

# Short work shows nothing, and a log file gets no more than a line in this many seconds.
QUIET: dict[str, Any] = {"delay": 2, "mininterval": 2, "leave": False}


def say(text: str) -> None:
    sys.stderr.write(f"{text}\n")  # one write, so that threads do not mix their lines
    sys.stderr.flush()


def byte_meter(label: str, total: int | None = None) -> Meter:
    return tqdm(desc=f"  {label}", total=total, unit="B", unit_scale=True, **QUIET)
