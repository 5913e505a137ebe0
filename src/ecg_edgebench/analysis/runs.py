"""An SForge run folder, read as data. Whatever is odd about it becomes a flag."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from pydantic import JsonValue

from ecg_edgebench.errors import CannotDo
from ecg_edgebench.files import Json, read_json, read_text
from ecg_edgebench.judging.submissions import is_marked
from ecg_edgebench.results import Flag
from ecg_edgebench.shared import submission
from ecg_edgebench.task.benchmark import RUN_SETTINGS
from ecg_edgebench.task.model import OFFICIAL, Task

MAX_DEPTH = 6  # folders between a path that the user gives and a run's task folder
UNKNOWN = "unknown"
_OFFICIAL_SETTINGS = {**RUN_SETTINGS, "max_submissions": None, "disable_auto_eval": False}


@dataclass(frozen=True)
class Round:
    folder: Path
    score: float | None  # None when invalid or not graded
    submitted_at: float
    judge_fault: bool = False

    @property
    def name(self) -> str:
        return self.folder.name

    @property
    def archive(self) -> Path:
        return self.folder / "submission.tar.gz"


@dataclass(frozen=True)
class AgentRun:
    task: Task
    folder: Path
    agent: str
    model: str
    started_at: float
    rounds: list[Round]  # those that count, in order of submission
    flags: list[Flag]

    @property
    def id(self) -> str:
        return self.folder.parent.name

    def _until(self, hours: float) -> list[Round]:
        return [entry for entry in self.rounds if entry.submitted_at - self.started_at <= 3600 * hours]

    def bests(self, hours: float = math.inf) -> list[Round]:
        """Each round that SForge would have selected when it came: the first of equals wins."""
        bests, best = [], -math.inf
        for entry in self._until(hours):
            if entry.score is not None and self.task.scale.sign * entry.score > best:
                bests.append(entry)
                best = self.task.scale.sign * entry.score
        return bests

    def best_score(self, hours: float = math.inf) -> float | None:
        return bests[-1].score if (bests := self.bests(hours)) else None

    def _is_marked(self, entry: Round) -> bool:
        try:  # SForge lists what it unpacked, which spares reading hundreds of archives
            listed = (entry.folder / "allowed_files.txt").read_bytes().splitlines()
        except OSError:
            return is_marked(entry.archive, self.task.cohort(OFFICIAL).limits)
        return f"{submission.FOLDER}/{submission.MARK}".encode() in listed

    @cached_property
    def _marked(self) -> set[Round]:
        own = (each for each in self.rounds if each.score is not None and not each.name.startswith("auto-"))
        return set(filter(self._is_marked, own))

    def entry(self, hours: float = math.inf) -> Round | None:
        """The agent's own last valid submission with the mark, or else SForge's choice."""
        chosen = [entry for entry in self._until(hours) if entry in self._marked] or self.bests(hours)
        return chosen[-1] if chosen else None


def _read(file: Path) -> Json:
    try:
        return read_json(file)
    except (CannotDo, OSError):  # a run that was stopped can leave half a file, or none
        return {}


def _is_task_folder(folder: Path) -> bool:
    graded = any(folder.glob("submissions/*/report.json"))
    return graded or (folder / "started_at").is_file() or "task_id" in _read(folder / "run_config.json")


def task_folders(path: Path, depth: int = MAX_DEPTH) -> list[Path]:
    """The folders, at or below `path`, that each hold one run of one task."""
    if not path.is_dir() or (path / submission.ENTRY).exists():
        return []
    if _is_task_folder(path):
        return [path.resolve()]
    below = (child for child in sorted(path.iterdir()) if depth and not child.name.startswith("."))
    return list(dict.fromkeys(folder for child in below for folder in task_folders(child, depth - 1)))


def require_task_folders(path: Path) -> list[Path]:
    if not (found := task_folders(path)):
        raise CannotDo(
            f"{path} holds no submissions/*/report.json. Give an SForge log folder, run or task folder."
        )
    return found


def task_id_of(folder: Path) -> str:
    """Its files name it, even if the folder was renamed."""
    files = (folder / "run_config.json", *sorted(folder.glob("submissions/*/report.json")))
    return str(next(filter(None, (_read(file).get("task_id") for file in files)), folder.name))


def _finite(value: JsonValue) -> float | None:
    return float(value) if isinstance(value, int | float) and math.isfinite(value) else None


def _read_round(folder: Path) -> Round | None:
    if not (report := _read(folder / "report.json")):
        return None
    score = _finite(report.get("score")) if report.get("valid", True) else None
    fault = isinstance(metrics := report.get("metrics"), dict) and "judge_fault" in metrics
    return Round(
        folder, score, _finite(report.get("submitted_at")) or 0.0, fault or bool(report.get("timed_out"))
    )


def _started_at(folder: Path) -> float | None:
    try:
        return _finite(float(read_text(folder / "started_at").splitlines()[1]))
    except (CannotDo, IndexError, ValueError):
        return None


def _settings_flags(folder: Path, config: Json) -> Iterator[Flag]:
    if not config:
        yield Flag(id="no_settings", message="It has no readable run_config.json, so its model is unknown.")
    if config.get("internet"):
        yield Flag(id="internet_on", message="The agent could reach the internet, where the labels are.")
    differing = [
        f"{key} {config[key]} (official: {official})"
        for key, official in _OFFICIAL_SETTINGS.items()
        if config.get(key, official) != official
    ]
    if differing:
        yield Flag(id="other_settings", message=f"Its settings are not EdgeBench's: {', '.join(differing)}.")
    if not (folder / "final_result.json").exists():
        yield Flag(id="stopped", message="It was stopped, or is still running: it has no final_result.json.")


def _named(flag: str, names: list[str], what: str) -> list[Flag]:
    shown = ", ".join(names[:5]) + (f" and {len(names) - 5} more" if len(names) > 5 else "")
    return [Flag(id=flag, message=f"{what}: {shown}.")] if names else []


def read_run(task: Task, folder: Path) -> AgentRun:
    config, read = (
        _read(folder / "run_config.json"),
        {f: _read_round(f) for f in folder.glob("submissions/*/")},
    )
    graded = sorted(
        filter(None, read.values()), key=lambda each: (each.submitted_at, len(each.name), each.name)
    )
    flags = list(_settings_flags(folder, config))
    if (start := _started_at(folder)) is None:
        start = graded[0].submitted_at if graded else 0.0
        flags.append(
            Flag(id="no_start", message="It has no started_at, so hours count from its first round.")
        )
    end = start + (_finite(config.get("timeout")) or math.inf)
    rounds = [each for each in graded if start <= each.submitted_at <= end]
    for flag, names, what in (
        ("late_rounds", [r.name for r in graded if r.submitted_at > end], "Left out, as after the time-out"),
        (
            "earlier_rounds",
            [r.name for r in graded if r.submitted_at < start],
            "Left out, as an earlier run's",
        ),
        ("ungraded_rounds", sorted(f.name for f in read if not read[f]), "Left out, as without a report"),
        ("judge_faults", [r.name for r in rounds if r.judge_fault], "The feedback judge itself failed on"),
    ):
        flags += _named(flag, names, what)
    agent, model = (str(config.get(key) or UNKNOWN) for key in ("agent", "model"))
    return AgentRun(task, folder, agent, model, start, rounds, flags)


def without_copies(runs: list[AgentRun]) -> tuple[list[AgentRun], list[str]]:
    """Each run once, as the copy that got furthest has it, and a sentence on each other copy."""
    kept: dict[object, AgentRun] = {}
    copies = []
    for run in sorted(runs, key=lambda run: (-len(run.rounds), len(run.flags))):
        given_id = str(_read(run.folder.parent / "run_config.json").get("run_id") or run.id)
        # Without any time, two runs of one name cannot be told from a copy.
        key = (given_id, run.agent, run.model, run.started_at) if run.started_at else run.folder
        if (first := kept.setdefault(key, run)) is not run:
            copies.append(f"{run.id}: {run.folder} holds the same run as {first.folder}.")
    return list(kept.values()), copies


def find_run(task: Task, path: Path) -> AgentRun | None:
    """None when `path` is no run folder at all."""
    if not (folders := task_folders(path)):
        return None
    found = [folder for folder in folders if task_id_of(folder) == task.id]
    if len(found) != 1:
        raise CannotDo(
            f"{path} holds {len(found)} runs of {task.id}. Give the folder of exactly one, or rank them all "
            "with `ecg-edgebench leaderboard`."
        )
    return read_run(task, found[0])
