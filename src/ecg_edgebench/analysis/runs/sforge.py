"""A task's folder in a run of SForge 1.x or 2.0, read as data. Whatever is odd about it becomes a flag."""

import contextlib
import dataclasses
import itertools
from collections.abc import Iterator
from pathlib import Path

from pydantic import ValidationError

from ecg_edgebench.analysis import keys
from ecg_edgebench.analysis.runs import agent_log, costs, endings, model_names, run_record, settings
from ecg_edgebench.analysis.runs.cohorts import cohort_of_prompt, version_of_prompt
from ecg_edgebench.analysis.runs.log_files import at, finite, json_in, listed, name, result_in, text_in
from ecg_edgebench.analysis.runs.model import (
    DAMAGED,
    INTERNET_ON,
    NOT_STARTED,
    RUNNING,
    STOPPED,
    UNKNOWN,
    AgentRun,
    Contestant,
    Round,
)
from ecg_edgebench.errors import CannotDo
from ecg_edgebench.files import Json
from ecg_edgebench.judging.submissions import is_marked
from ecg_edgebench.results import Flag
from ecg_edgebench.results.requests import REQUEST_LOG, RUN_RECORD, Request, RunRecord, Usage
from ecg_edgebench.shared import submission
from ecg_edgebench.task.model import Task

_OUTPUTS = ("test_output.txt", "judge_output.txt")  # of 1.x and of 2.0


def holds_run(folder: Path) -> bool:
    if (folder / RUN_RECORD).is_file() or (folder / "started_at").is_file():
        return True
    return any(folder.glob("submissions/*/report.json")) or "task_id" in json_in(folder / "run_config.json")


def task_id_of(folder: Path) -> str:
    files = (
        folder / "run_config.json",
        folder / RUN_RECORD,
        *sorted(folder.glob("submissions/*/report.json")),
    )
    return str(next(filter(None, (json_in(file).get("task_id") for file in files)), folder.name))


def run_id_of(folder: Path) -> str:
    return folder.parent.name


def _holds_mark(task: Task, archive: Path) -> bool:
    names = text_in(archive.with_name("allowed_files.txt"))  # it spares reading hundreds of archives
    if not names.endswith("\n"):  # absent, or cut short
        return is_marked(archive, task.official.limits)
    return f"{submission.FOLDER}/{submission.MARK}" in names.split("\n")


def _read_round(task: Task, folder: Path) -> Round | None:
    if not (report := json_in(folder / "report.json")):
        return None
    score = finite(report.get("score")) if report.get("valid", True) else None
    archive, own = folder / "submission.tar.gz", not folder.name.startswith("auto-")
    return Round(
        folder.name,
        archive,
        score,
        finite(report.get("submitted_at")) or 0.0,
        own=own,
        marked=own and score is not None and _holds_mark(task, archive),
        judge_fault=bool(at(report, "metrics", "judge_fault") or report.get("timed_out")),
        output=next((folder / file for file in _OUTPUTS if (folder / file).is_file()), None),
        judged_in=finite(report.get("runtime_seconds")),
    )


def _started_at(folder: Path) -> float | None:
    try:
        return finite(float(text_in(folder / "started_at").splitlines()[1]))
    except (IndexError, ValueError):
        return None


def _config_flags(config: Json) -> Iterator[Flag]:
    if not config:
        yield Flag(id="no_settings", message="It has no readable run_config.json to tell its settings.")
    if config.get("internet"):
        yield Flag(id=INTERNET_ON, message="The agent could reach the internet, where the labels are.")


def _named(flag: str, names: list[str], what: str) -> list[Flag]:
    return [Flag(id=flag, message=f"{what}: {listed(names)}.")] if names else []


def _in_time(
    read: dict[str, Round | None], graded: list[Round], start: float, timeout: float
) -> tuple[list[Round], list[Flag]]:
    late = [each for each in graded if each.submitted_at > start + timeout]
    earlier = [each for each in graded if each.submitted_at < start]
    rounds = graded[len(earlier) : len(graded) - len(late)]
    return rounds, [
        *_named("late_rounds", [each.name for each in late], "Left out, as after the time-out"),
        *_named("earlier_rounds", [each.name for each in earlier], "Left out, as an earlier run's"),
        *_named("ungraded_rounds", sorted(n for n in read if not read[n]), "Left out, as without a report"),
        *_named(
            "judge_faults", [r.name for r in rounds if r.judge_fault], "The feedback judge itself failed on"
        ),
    ]


def _counted_usage(ending: Json) -> Usage | None:
    """SForge 2.0 counts tokens itself."""
    with contextlib.suppress(ValidationError):
        return Usage.model_validate(ending.get("usage"))
    return None


def _with_provider(run: AgentRun, config: Json, ending: Json) -> AgentRun:
    """Its cost, its agent's version, and who answered: by a gateway's log, or else by the agent's own."""
    log, timeout = agent_log.read(run.folder / "agent_output.txt"), run.settings.timeout
    asked = None if run.contestant.model == UNKNOWN else run.contestant.model
    model, seconds = asked or log.model or UNKNOWN, min(run.seconds or timeout, timeout)
    gave_up = any(flag.id == endings.AGENT_ENDED for flag in run.flags)
    unused = timeout - seconds if gave_up else 0
    lengths, until = endings.session_lengths(run.folder, seconds), run.started_at + seconds + unused
    cost = costs.of_own_log(log, model, lengths, unused, _counted_usage(ending))
    if (requests := costs.requests_of(run.folder, until)) is None:
        has_base_url = bool(config.get("api_base_url"))
        answering = model_names.own_log_flags(log, run.contestant.agent, asked, has_base_url=has_base_url)
    else:
        own, cost = cost, costs.of_gateway(requests, until)
        if run.held_key and own.lost_seconds > cost.lost_seconds:  # SForge's log lacks the provider's words
            cost = dataclasses.replace(cost, lost_seconds=own.lost_seconds, lost_to=own.lost_to)
        answering = itertools.chain(
            model_names.gateway_flags(requests, asked or log.model), _silence_flags(run, requests)
        )
    flags = [_giving_up(flag, run, log) if flag.id == endings.AGENT_ENDED else flag for flag in run.flags]
    return dataclasses.replace(
        run,
        contestant=run.contestant._replace(model=model),
        flags=[*filter(None, flags), *answering],
        cost=cost,
        agent_version=log.version or run.agent_version or name(at(ending, "agent", "spec")),
        transcript=run.folder / "agent_output.txt" if log.exists else None,
    )


def _silence_flags(run: AgentRun, requests: list[Request]) -> Iterator[Flag]:
    """Only what a model has answered can be a trial of it."""
    ended_whole = not any(flag.id in (RUNNING, STOPPED) for flag in run.flags)
    if ended_whole and not any(each.status == 200 or each.fault for each in requests):
        yield Flag(id=NOT_STARTED, message=f"By its {REQUEST_LOG}, its model never answered a request.")


def _giving_up(flag: Flag, run: AgentRun, log: agent_log.AgentLog) -> Flag | None:
    """It is the agent's own failure only while its provider answers."""
    if any(last.failing for last in log.sessions[-1:]):
        return None
    silent = log.exists and not any(session.answered for session in log.sessions)
    readable = run.contestant.agent.startswith(agent_log.READABLE_AGENTS)
    if readable and silent and not any(each.own for each in run.rounds):
        message = "The agent's program ended before its model had answered; see its agent_output.txt."
        return Flag(id=NOT_STARTED, message=message)
    return flag


def _with_entry_checked(run: AgentRun, read: dict[str, Round | None]) -> AgentRun:
    entry, under_way = run.entry(), any(flag.id == RUNNING for flag in run.flags)
    judged = result_in(entry.output) if entry else None
    damage = [] if under_way else list(endings.damage_flags(run.folder, read, entry))
    return dataclasses.replace(run, flags=run.flags + damage, breaches=tuple(judged.flags if judged else ()))


def _record(folder: Path) -> tuple[RunRecord | None, list[Flag]]:
    try:
        return run_record.read(folder), []
    except CannotDo:
        return None, [Flag(id=DAMAGED, message=f"Its {RUN_RECORD} is cut short, or of a later release.")]


def _ending_flags(
    folder: Path, config: Json, record: RunRecord | None, start: float | None, *, is_held: bool
) -> list[Flag]:
    flags = list(endings.recorded_flags(record, is_held=is_held)) if record else []
    if start is not None:
        return flags if record else list(endings.unrecorded_flags(folder, start, settings.timeout_of(config)))
    if any(flag.id == RUNNING for flag in flags):
        return flags
    return [
        *flags,
        Flag(id=NOT_STARTED, message="Its launch never reached the agent; see its run_agent.log."),
    ]


def read_run(task: Task, folder: Path) -> AgentRun:
    # A run writes its files, then its ending, and then frees its lock. Read in the opposite order, one that
    # ends meanwhile is either under way or whole, and is never taken for killed.
    is_held = run_record.is_held(folder)
    record, flags = _record(folder)
    config, ending = json_in(folder / "run_config.json"), json_in(folder / "final_result.json")
    if record:
        config |= record.model_dump(include={*Contestant._fields, "timeout"})
        config["internet"] = config.get("internet") or record.internet
    agent, model, effort = (name(config.get(key) or ending.get(key)) for key in Contestant._fields)
    read = {place.name: _read_round(task, place) for place in folder.glob("submissions/*/")}
    graded = sorted(filter(None, read.values()), key=lambda r: (r.submitted_at, len(r.name), r.name))
    start, seconds = _started_at(folder), finite(ending.get("runtime_seconds"))
    if start is None and (graded or seconds):
        start = graded[0].submitted_at if graded else 0.0
        flags.append(
            Flag(id="no_start", message="It has no started_at, so hours count from its first round.")
        )
    flags += [
        *(() if start is None else _config_flags(config)),
        *_ending_flags(folder, config, record, start, is_held=is_held),
    ]
    rounds, left_out = _in_time(read, graded, start or 0, settings.timeout_of(config))
    feedback = next(filter(None, (result_in(each.output) for each in reversed(rounds))), None)
    prompt = text_in(folder / "agent_prompt.md")
    cohort = feedback.cohort if feedback else cohort_of_prompt(task, prompt)
    if record:
        given = settings.of_record(record)
    else:
        version = feedback.task_version if feedback else version_of_prompt(task, cohort, prompt)
        given = settings.of_config(task, config, version)
    given_id = name(ending.get("run_id") or json_in(folder.parent / "run_config.json").get("run_id"))
    run = AgentRun(
        task,
        folder,
        run_id_of(folder),
        Contestant(agent or UNKNOWN, model or UNKNOWN, effort),
        start or 0.0,
        rounds,
        flags + left_out,
        given,
        given_id=given_id or run_id_of(folder),
        cohort=cohort,
        seconds=seconds or None,
        agent_version=record.agent_version if record else None,
        command=keys.masked(record.command) if record else None,
        held_key=record is None,
    )
    return run if start is None else _with_provider(_with_entry_checked(run, read), config, ending)
