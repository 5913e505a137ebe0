"""What a run's own page shows beyond its row. Every text in it has had any key masked."""

import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path

from ecg_edgebench.analysis import keys
from ecg_edgebench.analysis.leaderboard.entries import PublicEntry
from ecg_edgebench.analysis.runs import AgentRun, costs, provider_faults, request_log
from ecg_edgebench.report.listings import listing
from ecg_edgebench.report.run_page import MAX_TRANSCRIPT, Incident, Requests, RunDetails, Submitted
from ecg_edgebench.results.requests import Request

ReadTranscript = Callable[[bytes], str]  # from an agent's log to plain text

MAX_PARSED = 2 << 20  # bytes of a log, from its two ends
MAX_INCIDENTS, MAX_POINTS = 50, 200


def _ends(content: bytes, size: int) -> tuple[bytes, bytes]:
    """Whole lines, so that no key is cut in two and half of it stays."""
    return content[: size // 2].rpartition(b"\n")[0], content[-size // 2 :].partition(b"\n")[2]


def _ends_of_file(file: Path) -> bytes:
    with file.open("rb") as stream:
        content = stream.read(MAX_PARSED)
        if not stream.read(1):
            return content
        stream.seek(-MAX_PARSED // 2, 2)
        return b"\n".join(_ends(content[: MAX_PARSED // 2] + stream.read(), MAX_PARSED))


def _transcript(run: AgentRun, read: ReadTranscript, known: set[bytes]) -> list[str]:
    """The whole, or its start and its end."""
    if run.transcript is None:
        return []
    text = read(_ends_of_file(run.transcript)).encode(errors="replace")
    is_cut = len(text) > MAX_TRANSCRIPT or run.transcript.stat().st_size > MAX_PARSED
    parts = _ends(text, min(len(text), MAX_TRANSCRIPT)) if is_cut else (text,)
    found = (
        known | keys.found_in(text, guessing=False) | keys.found_in(b"\n".join(parts), guessing=run.held_key)
    )
    return [keys.mask(part, found).decode(errors="replace") for part in parts]


def _incidents(
    run: AgentRun, requests: Sequence[Request], words: Callable[[Request], str | None]
) -> list[Incident]:
    alike = defaultdict(list)
    for request in requests:
        if said := words(request):
            alike[said].append(request)
    return [
        Incident(said, len(own), max(0, own[0].ts - run.started_at), request_log.lost_seconds(own))
        for said, own in sorted(alike.items(), key=lambda item: -len(item[1]))[:MAX_INCIDENTS]
    ]


def _requests(run: AgentRun) -> Requests | None:
    if not (logged := costs.requests_of(run.folder, run.started_at + run.settings.timeout)):
        return None
    logged.sort(key=lambda request: request.ts)
    sums = itertools.accumulate(request.dollars or 0 for request in logged)
    spending = [(request.ts - run.started_at, total) for request, total in zip(logged, sums, strict=True)]
    return Requests(
        count=len(logged),
        estimated=sum(request.estimated for request in logged),
        spending=spending[:: -math.ceil(len(spending) / MAX_POINTS)][::-1] if run.dollars else [],
        faults=_incidents(
            run, logged, lambda r: r.fault and provider_faults.cause(r.fault, r.status, r.message)
        ),
        refusals=_incidents(run, logged, lambda r: r.refused and provider_faults.quoted(r.refused)),
    )


def details_of(run: AgentRun, entry: PublicEntry | None, read: ReadTranscript) -> RunDetails:
    chosen = run.entry()
    return RunDetails(
        submissions=[Submitted(r.name, run.seconds_until(r), r.score, r is chosen) for r in run.rounds],
        files=listing(entry.files) if entry else [],
        altered=entry.altered if entry else [],
        lost_to=run.cost.lost_to,
        requests=_requests(run),
        transcript=_transcript(run, read, entry.keys if entry else set()),
    )
