"""Find the runs in a folder, and read them, whichever harness left them."""

import os
from pathlib import Path, PurePosixPath
from typing import Protocol

from ecg_edgebench.analysis.runs import harbor, sforge
from ecg_edgebench.analysis.runs.copies import without_copies
from ecg_edgebench.analysis.runs.model import AgentRun, Contestant, Round
from ecg_edgebench.errors import CannotDo
from ecg_edgebench.shared import submission
from ecg_edgebench.task.model import Task

__all__ = [
    "AgentRun",
    "Contestant",
    "Round",
    "find_run",
    "read_run",
    "require_task_folders",
    "run_id_of",
    "task_folders",
    "task_id_of",
    "without_copies",
]

MAX_FOLDERS = 100_000


class _Reader(Protocol):
    """A module that knows one harness's folders."""

    def holds_run(self, folder: Path) -> bool: ...
    def task_id_of(self, folder: Path) -> str: ...
    def run_id_of(self, folder: Path) -> str: ...
    def read_run(self, task: Task, folder: Path) -> AgentRun: ...


_READERS: tuple[_Reader, ...] = (harbor, sforge)


def _reader_of(folder: Path) -> _Reader | None:
    return next((reader for reader in _READERS if reader.holds_run(folder)), None)


def _search(path: Path, *, past_solutions: bool) -> list[Path]:
    found, seen, waiting = [], set[Path](), [path.resolve()] if path.is_dir() else []
    while waiting:
        if (folder := waiting.pop()) in seen:
            continue
        seen.add(folder)
        if len(seen) > MAX_FOLDERS:
            raise CannotDo(f"{path} holds over {MAX_FOLDERS:,} folders. Give the one that holds the runs.")
        if not past_solutions and (folder / submission.ENTRY).exists():
            continue
        if _reader_of(folder):
            found.append(folder)  # and no further, since what lies below may be an agent's own work
            continue
        with os.scandir(folder) as entries:
            below = (e for e in entries if e.is_dir() and not submission.is_clutter(PurePosixPath(e.name)))
            waiting += [Path(entry.path).resolve() for entry in below]
    return sorted(found)


def task_folders(path: Path) -> list[Path]:
    """For a path that may be a submission: nothing in a folder with a solution can pass for a run."""
    return _search(path, past_solutions=False)


def require_task_folders(path: Path) -> list[Path]:
    """The folders, at or below `path`, that each hold one run of one task."""
    if not (found := _search(path, past_solutions=True)):
        raise CannotDo(
            f"{path} holds no submissions/*/report.json. Give an SForge log folder, run or task folder, "
            "or a Harbor job."
        )
    return found


def _reader_for(folder: Path) -> _Reader:
    """A folder in which nothing is written yet will be SForge's."""
    return _reader_of(folder) or sforge


def task_id_of(folder: Path) -> str:
    """Its files name it, even if the folder was renamed."""
    return _reader_for(folder).task_id_of(folder)


def run_id_of(folder: Path) -> str:
    return _reader_for(folder).run_id_of(folder)


def read_run(task: Task, folder: Path) -> AgentRun:
    return _reader_for(folder).read_run(task, folder)


def find_run(task: Task, path: Path) -> AgentRun | None:
    """None when `path` is no run folder at all."""
    if not (folders := task_folders(path)):
        return None
    found, _ = without_copies([read_run(task, folder) for folder in folders if task_id_of(folder) == task.id])
    if len(found) != 1:
        raise CannotDo(
            f"{path} holds {len(found)} runs of {task.id}. Give the folder of exactly one, or rank them all "
            "with `ecg-edgebench leaderboard`."
        )
    return found[0]
