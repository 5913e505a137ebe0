"""A task's folder in a run of SForge 1.x or 2.0, read as data. Whatever is odd about it becomes a flag."""

from collections.abc import Iterator
from pathlib import Path

from ecg_edgebench.analysis.runs import agent_log
from ecg_edgebench.analysis.runs.cohorts import cohort_of_prompt
from ecg_edgebench.analysis.runs.leftovers import at, finite, json_in, name, result_in, text_in
from ecg_edgebench.analysis.runs.model import NOT_STARTED, UNKNOWN, AgentRun, Contestant, Round
from ecg_edgebench.files import Json
from ecg_edgebench.judging.submissions import is_marked
from ecg_edgebench.results import Flag
from ecg_edgebench.shared import submission
from ecg_edgebench.task.benchmark import RUN_SETTINGS
from ecg_edgebench.task.model import OFFICIAL, Task

WHOLE_RUN = 0.95  # of its time-out: SForge keeps an agent working until then
_OFFICIAL_SETTINGS = {**RUN_SETTINGS, "max_submissions": None, "disable_auto_eval": False}
_OUTPUTS = ("test_output.txt", "judge_output.txt")  # of 1.x and of 2.0
_COUNTED_TOKENS = ("input_tokens", "cache_write_tokens", "output_tokens")


def holds_run(folder: Path) -> bool:
    graded = any(folder.glob("submissions/*/report.json"))
    return graded or (folder / "started_at").is_file() or "task_id" in json_in(folder / "run_config.json")


def task_id_of(folder: Path) -> str:
    files = (folder / "run_config.json", *sorted(folder.glob("submissions/*/report.json")))
    return str(next(filter(None, (json_in(file).get("task_id") for file in files)), folder.name))


def _holds_mark(task: Task, archive: Path) -> bool:
    listed = text_in(archive.with_name("allowed_files.txt"))  # it spares reading hundreds of archives
    if not listed.endswith("\n"):  # absent, or cut short
        return is_marked(archive, task.cohort(OFFICIAL).limits)
    return f"{submission.FOLDER}/{submission.MARK}" in listed.split("\n")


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
    )


def _started_at(folder: Path) -> float | None:
    try:
        return finite(float(text_in(folder / "started_at").splitlines()[1]))
    except (IndexError, ValueError):
        return None


def _settings_flags(config: Json) -> Iterator[Flag]:
    if not config:
        yield Flag(id="no_settings", message="It has no readable run_config.json to tell its settings.")
    if config.get("internet"):
        yield Flag(id="internet_on", message="The agent could reach the internet, where the labels are.")
    differing = [
        f"{key} {config[key]} (official: {official})"
        for key, official in _OFFICIAL_SETTINGS.items()
        if config.get(key, official) != official
    ]
    if differing:
        yield Flag(id="other_settings", message=f"Its settings are not EdgeBench's: {', '.join(differing)}.")


def _end_flags(folder: Path, seconds: float | None, timeout: float | None) -> Iterator[Flag]:
    """SForge writes its result after Ctrl-C or an agent's crash too, so only the running time tells."""
    if not (folder / "final_result.json").exists():
        yield Flag(id="stopped", message="It was stopped, or is still running: it has no final_result.json.")
    elif seconds is not None and seconds < WHOLE_RUN * (allowed := timeout or RUN_SETTINGS["timeout"]):
        ended = f"after {seconds:.0f} of its {allowed:.0f} s" if seconds else "before SForge timed it"
        yield Flag(id="stopped", message=f"It ended {ended}: it was stopped, or its agent crashed.")


def _named(flag: str, names: list[str], what: str) -> list[Flag]:
    shown = ", ".join(names[:5]) + (f" and {len(names) - 5} more" if len(names) > 5 else "")
    return [Flag(id=flag, message=f"{what}: {shown}.")] if names else []


def _in_time(
    read: dict[str, Round | None], graded: list[Round], start: float, timeout: float | None
) -> tuple[list[Round], list[Flag]]:
    late = [each for each in graded if timeout and each.submitted_at > start + timeout]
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


def _gateway_tokens(ending: Json) -> int | None:
    """SForge 2.0 counts them itself."""
    return int(sum(finite(at(ending, "usage", key)) or 0 for key in _COUNTED_TOKENS)) or None


def read_run(task: Task, folder: Path) -> AgentRun:
    config, ending = json_in(folder / "run_config.json"), json_in(folder / "final_result.json")
    agent, model, effort = (name(config.get(key) or ending.get(key)) for key in Contestant._fields)
    read = {place.name: _read_round(task, place) for place in folder.glob("submissions/*/")}
    graded = sorted(filter(None, read.values()), key=lambda r: (r.submitted_at, len(r.name), r.name))
    start, timeout = _started_at(folder), finite(config.get("timeout"))
    flags, seconds = list(_settings_flags(config)), finite(ending.get("runtime_seconds"))
    if start is None and not graded and not seconds:
        start, rounds, log = 0.0, list[Round](), agent_log.AgentLog()
        flags = [Flag(id=NOT_STARTED, message="Its launch never reached the agent; see its run_agent.log.")]
    else:
        flags += _end_flags(folder, seconds, timeout)
        if start is None:
            start = graded[0].submitted_at if graded else 0.0
            message = "It has no started_at, so hours count from its first round."
            flags.append(Flag(id="no_start", message=message))
        rounds, left_out = _in_time(read, graded, start, timeout)
        log = agent_log.read(folder / "agent_output.txt")
        flags += [*left_out, *agent_log.model_flags(log, agent, model, bool(config.get("api_base_url")))]
    results = (result_in(each.output) for each in reversed(rounds))
    given_id = name(ending.get("run_id") or json_in(folder.parent / "run_config.json").get("run_id"))
    return AgentRun(
        task,
        folder,
        folder.parent.name,
        Contestant(agent or UNKNOWN, model or log.model or UNKNOWN, effort),
        start,
        rounds,
        flags,
        given_id=given_id or folder.parent.name,
        cohort=next((result.cohort for result in results if result and result.cohort), None)
        or cohort_of_prompt(task, text_in(folder / "agent_prompt.md")),
        seconds=seconds or None,
        tokens=_gateway_tokens(ending) or log.tokens,
    )
