"""A trial of a Harbor job, as a run of one round: the solution as the agent left it."""

import dataclasses
import fnmatch
import math
import time
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import urlsplit

from pydantic import JsonValue

from ecg_edgebench.analysis.runs import agent_log, costs, model_names, provider_faults, settings
from ecg_edgebench.analysis.runs.endings import AGENT_ENDED
from ecg_edgebench.analysis.runs.log_files import at, finite, json_in, moment, name, result_in, token_count
from ecg_edgebench.analysis.runs.model import (
    DAMAGED,
    INTERNET_ON,
    NOT_STARTED,
    RUNNING,
    STOPPED,
    UNKNOWN,
    AgentRun,
    Contestant,
    Cost,
    Round,
)
from ecg_edgebench.files import Json
from ecg_edgebench.results import Flag
from ecg_edgebench.results.board import RunSettings
from ecg_edgebench.results.requests import Fault, Usage
from ecg_edgebench.shared import submission
from ecg_edgebench.task.benchmark import RUN_SECONDS
from ecg_edgebench.task.model import Task

# Harbor names the exception that ended a trial. With these, the agent had its time or ended its own work.
_OUT_OF_TIME = ("AgentTimeoutError", "VerifierTimeoutError")
_OF_THE_AGENT = (
    *("NonZeroAgentExitCodeError", "AgentSafetyRefusalError"),
    *("OutputTokenExceededError", "ContextWindowExceededError"),
)
_OF_THE_PROVIDER: dict[str | None, Fault] = {
    "AgentAuthenticationError": "key",
    "ApiUsageLimitError": "credit",
    "ModelNotFoundError": "model",
    "ApiProviderResourceNotFoundError": "model",
    "UnsupportedModelParametersError": "model",
    "ApiRateLimitError": "rate_limit",
    "ApiInternalServerError": "outage",
    "ApiOverloadedError": "outage",
    "ApiConnectionClosedError": "outage",
    "ApiResponseStalledError": "outage",
    "NetworkConnectionError": "outage",
    "UnknownApiError": "outage",
    "ApiError": "outage",
}
_AGENT_LOGS = ("agent/claude-code.txt", "agent/codex.txt")


def holds_run(folder: Path) -> bool:
    return "trial_name" in json_in(folder / "config.json")


def task_id_of(folder: Path) -> str:
    named = json_in(folder / "result.json").get("task_name") or at(
        json_in(folder / "lock.json"), "task", "name"
    )
    return str(named or folder.name.rpartition("__")[0]).rpartition("/")[2]


def run_id_of(folder: Path) -> str:
    return folder.name


def _contestant(folder: Path, trial: Json) -> Contestant:
    agent = at(trial, "config", "agent") or json_in(folder / "lock.json").get("agent")
    model = at(trial, "agent_info", "model_info", "name") or at(agent, "model_name")
    return Contestant(
        name(at(trial, "agent_info", "name") or at(agent, "name")) or UNKNOWN,
        name(model) or UNKNOWN,
        name(at(agent, "kwargs", "reasoning_effort")),
    )


def _settings(task: Task, config: JsonValue, version: str | None) -> RunSettings:
    """The time is as Harbor works it out from the exported task's."""
    machine = at(config, "environment")
    seconds = finite(at(config, "agent", "override_timeout_sec")) or RUN_SECONDS
    seconds = min(seconds, finite(at(config, "agent", "max_timeout_sec")) or math.inf)
    factor = finite(at(config, "agent_timeout_multiplier")) or finite(at(config, "timeout_multiplier")) or 1
    cpus = finite(at(machine, "override_cpus")) or task.official.limits.cpus
    memory = finite(at(machine, "override_memory_mb"))
    return RunSettings(
        harness="Harbor",
        timeout=seconds * factor,
        cpus=cpus,
        judge_cpus=cpus,
        memory_gib=settings.gib(f"{memory}m"),
        task_version=version,
    )


def _usage(trial: Json) -> Usage | None:
    read, cached, written = (
        token_count(at(trial, "agent_result", f"n_{kind}_tokens")) for kind in ("input", "cache", "output")
    )
    usage = Usage(input_tokens=max(0, read - cached), cache_read_tokens=cached, output_tokens=written)
    return usage if read or written else None


def _cost(trial: Json, log: agent_log.AgentLog, model: str, seconds: float, timeout: float) -> Cost:
    """Harbor never starts an agent again, so a fault that ends it costs all the time that was left."""
    unused = max(0.0, timeout - seconds)
    cost = costs.of_own_log(log, model, [seconds], unused, _usage(trial))
    cost = dataclasses.replace(cost, dollars=cost.dollars or finite(at(trial, "agent_result", "cost_usd")))
    failure = name(at(trial, "exception_info", "exception_type"))
    if failure in _OF_THE_PROVIDER and not any(last.failing for last in log.sessions[-1:]):
        said = (name(at(trial, "exception_info", "exception_message")) or "").strip().rpartition("\n")[2]
        cause = provider_faults.cause(_OF_THE_PROVIDER[failure], None, f"{failure} {said}")
        lost = cost.lost_seconds + unused if cost.usage else timeout
        return dataclasses.replace(cost, lost_seconds=lost, lost_to=cause)
    return cost


def _reaches_sources(task: Task, config: JsonValue) -> bool:
    """An agent under Harbor needs its provider's host, so only further hosts tell."""
    lists = (at(config, side, "extra_allowed_hosts") for side in ("agent", "environment"))
    allowed = [str(host) for hosts in lists if isinstance(hosts, list) for host in hosts]
    urls = [url for source in task.sources.values() for url in (source.url, *source.urls.values()) if url]
    publishers = {urlsplit(url).hostname or "" for url in urls}
    return any(host.endswith("/0") or fnmatch.filter(publishers, host) for host in allowed)


def _flags(task: Task, trial: Json, config: JsonValue) -> Iterator[Flag]:
    failure = name(at(trial, "exception_info", "exception_type"))
    if failure in _OF_THE_AGENT:
        yield Flag(id=AGENT_ENDED, message=f"Its agent's program gave up or crashed, with {failure}.")
    elif failure and failure not in (*_OUT_OF_TIME, *_OF_THE_PROVIDER):
        yield Flag(id=STOPPED, message=f"Harbor ended it with {failure}.")
    if _reaches_sources(task, config):
        yield Flag(id=INTERNET_ON, message="The agent could reach the internet, where the labels are.")


def _unstarted(folder: Path, trial: Json, timeout: float) -> Flag:
    if trial:
        failure = name(at(trial, "exception_info", "exception_type"))
        return Flag(id=NOT_STARTED, message=f"It never reached the agent ({failure}).")
    if time.time() < (folder / "config.json").stat().st_mtime + timeout:
        return Flag(id=RUNNING, message="It is under way, or was killed: it has no result.json yet.")
    return Flag(id=STOPPED, message="It was killed before its end: it has no result.json.")


def read_run(task: Task, folder: Path) -> AgentRun:
    trial, asked = json_in(folder / "result.json"), json_in(folder / "config.json")
    config = asked | (told if isinstance(told := trial.get("config"), dict) else {})
    start, end = (moment(at(trial, "agent_execution", key)) for key in ("started_at", "finished_at"))
    contestant, result = _contestant(folder, trial), result_in(output := folder / "verifier/test-stdout.txt")
    version = result.task_version if result else name(at(json_in(folder / "lock.json"), "task", "version"))
    given = _settings(task, config, version or task.version)
    if start is None:
        flag = _unstarted(folder, trial, given.timeout)
        return AgentRun(task, folder, folder.name, contestant, 0, [], [flag], given)
    refused = at(trial, "verifier_result", "rewards", "valid") == 0
    files = folder / "artifacts" / task.cwd.lstrip("/") / submission.FOLDER
    left = Round(
        submission.FOLDER,
        files,
        result.score if result and result.valid else None,
        min(end or start, start + given.timeout),  # stopping an agent at its time-out takes a moment
        marked=not refused and not files.is_symlink(),  # a link could name any folder of this machine
        output=output,
    )
    transcript = next((folder / file for file in _AGENT_LOGS if (folder / file).is_file()), None)
    log, seconds = agent_log.read(transcript) if transcript else agent_log.AgentLog(), (end or start) - start
    model = None if contestant.model == UNKNOWN else contestant.model
    flags = [
        *_flags(task, trial, config),
        *model_names.takeover_flags(model, log.models, "the agent's own log"),
    ]
    if left.score is not None and not files.exists():
        flags.append(Flag(id=DAMAGED, message="Its solution is missing from artifacts/. Copy the job again."))
    return AgentRun(
        task,
        folder,
        folder.name,
        contestant,
        start,
        [left],
        flags,
        given,
        given_id=str(asked["trial_name"]),
        cohort=result.cohort if result else None,
        seconds=seconds or None,
        cost=_cost(trial, log, contestant.model, seconds, given.timeout),
        breaches=tuple(result.flags if result else ()),
        agent_version=name(at(trial, "agent_info", "version")),
        transcript=transcript,
    )
