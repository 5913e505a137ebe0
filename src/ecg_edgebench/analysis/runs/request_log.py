"""What a gateway's log says of a run: its tokens, its dollars and the time that it lost."""

import math
from collections.abc import Iterable, Sequence
from pathlib import Path

from pydantic import ValidationError

from ecg_edgebench.results.requests import REQUEST_LOG, Request, Usage


def read(folder: Path) -> list[Request] | None:
    """None if the run had no gateway."""
    if not (file := folder / REQUEST_LOG).is_file():
        return None
    requests = []
    with file.open("rb") as lines:
        for line in lines:
            try:
                requests.append(Request.model_validate_json(line))
            except ValidationError:  # cut off by a kill, or still being written
                continue
    return requests


def usage(requests: Iterable[Request]) -> Usage:
    return sum((request.usage for request in requests if request.usage), Usage())


def dollars(requests: Sequence[Request]) -> float | None:
    """None if any tokens have no price, since a part would pass for the whole."""
    prices = [request.dollars for request in requests if request.usage]
    return None if None in prices else math.fsum(filter(None, prices))


def covered_seconds(spans: Iterable[tuple[float, float]], until: float = math.inf) -> float:
    """Requests that wait side by side lose the same time once."""
    total, reached = 0.0, -math.inf
    for start, end in sorted(spans):
        total += max(0.0, min(end, until) - max(start, reached))
        reached = max(reached, end)
    return total


def lost_seconds(requests: Iterable[Request], until: float = math.inf) -> float:
    spans = [(each.ts - each.lost_before_s, each.ts + each.lost_s) for each in requests]
    return covered_seconds(((start, end) for start, end in spans if start < end), until)
