"""A trial of a Harbor job, as a run of one round: the solution as the agent left it."""

from datetime import UTC, datetime
from pathlib import Path

from pydantic import JsonValue

from ecg_edgebench.analysis.runs.leftovers import at, finite, json_in, name, result_in
from ecg_edgebench.analysis.runs.model import NOT_STARTED, UNKNOWN, AgentRun, Contestant, Round
from ecg_edgebench.files import Json
from ecg_edgebench.results import Flag
from ecg_edgebench.shared import submission
from ecg_edgebench.task.benchmark import RUN_SECONDS
from ecg_edgebench.task.model import Task

_OUT_OF_TIME = "AgentTimeoutError"  # how a trial ends whose agent used all its time
_NO_FEEDBACK = Flag(id="other_settings", message="It ran under Harbor, which gives an agent no feedback.")


def holds_run(folder: Path) -> bool:
    return "trial_name" in json_in(folder / "config.json")


def task_id_of(folder: Path) -> str:
    named = json_in(folder / "result.json").get("task_name") or at(
        json_in(folder / "lock.json"), "task", "name"
    )
    return str(named or folder.name.rpartition("__")[0]).rpartition("/")[2]


def _time(value: JsonValue) -> float | None:
    try:
        moment = datetime.fromisoformat(str(value))
    except ValueError:
        return None
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()


def _contestant(folder: Path, trial: Json) -> Contestant:
    agent = at(trial, "config", "agent") or json_in(folder / "lock.json").get("agent")
    model = at(trial, "agent_info", "model_info", "name") or at(agent, "model_name")
    return Contestant(
        name(at(trial, "agent_info", "name") or at(agent, "name")) or UNKNOWN,
        name(model) or UNKNOWN,
        name(at(agent, "kwargs", "reasoning_effort")),
    )


def _tokens(trial: Json) -> int | None:
    read, cached, written = (
        finite(at(trial, "agent_result", f"n_{kind}_tokens")) or 0 for kind in ("input", "cache", "output")
    )
    return int(read - cached + written) or None


def read_run(task: Task, folder: Path) -> AgentRun:
    trial = json_in(folder / "result.json")
    start, end = (_time(at(trial, "agent_execution", key)) for key in ("started_at", "finished_at"))
    contestant, failure = _contestant(folder, trial), name(at(trial, "exception_info", "exception_type"))
    given_id = str(json_in(folder / "config.json")["trial_name"])
    if start is None:
        why = (
            f"It never reached the agent ({failure})."
            if trial
            else "It has no result.json, so it never ended."
        )
        return AgentRun(task, folder, folder.name, contestant, 0, [], [Flag(id=NOT_STARTED, message=why)])
    result = result_in(output := folder / "verifier/test-stdout.txt")
    refused = at(trial, "verifier_result", "rewards", "valid") == 0
    files = folder / "artifacts" / task.cwd.lstrip("/") / submission.FOLDER
    left = Round(
        submission.FOLDER,
        files,
        result.score if result and result.valid else None,
        min(end or start, start + RUN_SECONDS),  # stopping an agent at its time-out takes a moment
        marked=not refused and not files.is_symlink(),  # a link could name any folder of this machine
        output=output,
    )
    flags = [_NO_FEEDBACK]
    if failure not in (None, _OUT_OF_TIME):
        flags.append(Flag(id="stopped", message=f"Harbor ended it with {failure}."))
    return AgentRun(
        task,
        folder,
        folder.name,
        contestant,
        start,
        [left],
        flags,
        given_id=given_id,
        cohort=result.cohort if result else None,
        seconds=end and end - start,
        tokens=_tokens(trial),
    )
