"""Whether the model that a run names is the one that did its work."""

import re
from collections.abc import Iterable, Iterator

from ecg_edgebench.analysis.runs.agent_log import READABLE_AGENTS, AgentLog
from ecg_edgebench.analysis.runs.log_files import listed
from ecg_edgebench.analysis.runs.provider_faults import quoted
from ecg_edgebench.results import Flag
from ecg_edgebench.results.requests import Request

_PROVIDER_DATE_OR_CONTEXT = re.compile(r"^.*/|\[.*\]$|[-@]\d{4}-?\d\d-?\d\d\b|-latest$|-0$")


def same_model(asked: str, answered: str) -> bool:
    """Whatever its provider, date or context size. A name without digits, such as opus, means a family."""
    one, other = (_PROVIDER_DATE_OR_CONTEXT.sub("", n.lower().replace(".", "-")) for n in (asked, answered))
    return one == other or (one.isalpha() and one in other.split("-"))


def takeover_flags(model: str | None, answering: Iterable[str], witness: str) -> Iterator[Flag]:
    if model and (
        others := [quoted(each) for each in dict.fromkeys(answering) if not same_model(model, each)]
    ):
        message = f"Its settings name the model {model}, but {witness} names {listed(others)}."
        yield Flag(id="other_model", message=message)


def gateway_flags(requests: Iterable[Request], model: str | None) -> Iterator[Flag]:
    answers = (each for each in requests if each.status == 200 and not (each.side_work or each.refused))
    return takeover_flags(model, (each.model for each in answers if each.model), "the gateway's log")


def own_log_flags(log: AgentLog, agent: str, model: str | None, *, has_base_url: bool) -> Iterator[Flag]:
    yield from takeover_flags(model or log.model, log.models, "the agent's own log")
    if model and not log.model and agent.startswith(READABLE_AGENTS):
        if log.exists:
            yield Flag(id="model_unchecked", message="The agent's own log does not name its model.")
        elif agent.startswith("codex") and not has_base_url:
            message = "Without a base URL codex ignores --model, and there is no log to tell which it used."
            yield Flag(id="model_unchecked", message=message)
