"""A run's tokens, dollars and lost time: from a gateway's log, or else from the agent's own."""

import contextlib
import itertools
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

from pydantic import ValidationError

from ecg_edgebench import prices
from ecg_edgebench.analysis.runs import provider_faults, request_log
from ecg_edgebench.analysis.runs.agent_log import AgentLog, uncached_tokens
from ecg_edgebench.analysis.runs.log_files import json_lines, moment
from ecg_edgebench.analysis.runs.model import Cost
from ecg_edgebench.results.requests import REQUEST_LOG, RUN_RECORD, Request, Usage


def _of_sforge(file: Path, until: float) -> list[Request]:
    """SForge 2.0's gateway neither prices nor waits, so a fault costs the time until the next request."""
    logged = []
    with file.open("rb") as lines:
        for line in json_lines(lines):
            with contextlib.suppress(ValidationError):
                if isinstance(line, dict):
                    logged.append(Request.model_validate(line | {"ts": moment(line.get("ts"))}))
    logged.sort(key=lambda request: request.ts)
    requests = []
    for request, following in itertools.zip_longest(logged, logged[1:]):
        if "format" not in request.model_fields_set:
            fault = provider_faults.fault_of(request.status) if request.status else "outage"
            lost = max(request.elapsed_s, (following.ts if following else until) - request.ts) if fault else 0
            dollars = prices.dollars(request.model or "", request.usage) if request.usage else None
            request = request.model_copy(update={"fault": fault, "lost_s": lost, "dollars": dollars})
        requests.append(request)
    return requests


def requests_of(folder: Path, until: float) -> list[Request] | None:
    """None if the run had no gateway. `until` is when its time was up."""
    if (folder / RUN_RECORD).is_file():
        return request_log.read(folder) or []
    return _of_sforge(folder / REQUEST_LOG, until) if (folder / REQUEST_LOG).is_file() else None


def _costliest(losses: Iterable[tuple[str, float]]) -> str | None:
    totals = defaultdict[str, float](float)
    for cause, seconds in losses:
        totals[cause] += seconds
    return max(filter(totals.get, totals), key=totals.__getitem__, default=None)


def _lost_to(requests: Sequence[Request]) -> str | None:
    fault = _costliest((request.fault, request.lost_s) for request in requests if request.fault)
    last = next((each for each in reversed(requests) if each.fault and each.fault == fault), None)
    return provider_faults.cause(last.fault, last.status, last.message) if last and last.fault else None


def of_gateway(requests: Sequence[Request], until: float) -> Cost:
    usage = request_log.usage(requests)
    return Cost(
        usage,
        uncached_tokens(usage),
        request_log.dollars(requests),
        metered=True,
        lost_seconds=request_log.lost_seconds(requests, until),
        lost_to=_lost_to(requests),
    )


def of_own_log(
    log: AgentLog, model: str, lengths: Sequence[float], unused: float, counted: Usage | None = None
) -> Cost:
    """`lengths` are the seconds of each start of the agent, and `unused` those that were left at its end.

    `counted` is the harness's own count of tokens.
    """
    if len(lengths) == len(log.sessions) + 1 > 1:  # the time-out came before the last start had logged a word
        lengths = [*lengths[:-2], sum(lengths[-2:])]
    elif len(lengths) != len(log.sessions):  # the harness did not time each
        lengths = [sum(lengths) / len(log.sessions) for _ in log.sessions]
    losses = [
        (session.trouble, min(session.waited, length) if session.answered else length)
        for session, length in zip(log.sessions, lengths, strict=True)
        if session.trouble
    ]
    losses += [(last.trouble, unused) for last in log.sessions[-1:] if last.trouble and last.failing]
    usage = counted or log.usage
    return Cost(
        usage,
        uncached_tokens(counted) if counted else log.tokens,
        prices.dollars(model, usage) if usage else None,
        metered=counted is not None,
        lost_seconds=sum(seconds for _, seconds in losses),
        lost_to=_costliest(losses),
    )
