"""An SForge run folder, read as data."""

import math
from dataclasses import dataclass
from pathlib import Path

from ecg_edgebench.errors import CannotDo, progress
from ecg_edgebench.files import read_json
from ecg_edgebench.manifest import Task


@dataclass(frozen=True)
class Round:
    name: str
    archive: Path
    score: float | None  # None when invalid or not graded
    submitted_at: float


@dataclass(frozen=True)
class Run:
    folder: Path
    rounds: list[Round]  # in order of submission

    def best_so_far(self, at_most: int) -> list[Round]:
        """Each new best; of a longer row, evenly spaced ones from the first to the last."""
        bests, best = [], -math.inf
        for entry in self.rounds:
            if entry.score is not None and entry.score > best:
                bests.append(entry)
                best = entry.score
        if len(bests) <= at_most:
            return bests
        return [bests[round(step * (len(bests) - 1) / (at_most - 1))] for step in range(at_most)]


def task_folders(path: Path) -> list[Path]:
    """The folders with graded `submissions/`, at or a little below `path`. Each is named for its task."""
    if any(path.glob("model.py")):
        return []
    for above in ("", "*/", "*/*/", "*/*/*/"):
        if found := {report.parents[2] for report in path.glob(f"{above}submissions/*/report.json")}:
            return sorted(folder.resolve() for folder in found)
    return []


def _finite(value: object) -> float | None:
    return float(value) if isinstance(value, int | float) and math.isfinite(value) else None


def _read_rounds(folder: Path, task: Task) -> list[Round]:
    rounds = []
    for file in folder.glob("submissions/*/report.json"):
        try:
            report = read_json(file)
        except CannotDo as error:  # a run that was stopped can leave half a report
            progress(f"warning: skipped {file.parent.name}: {error}")
            continue
        if report.get("task_id", task.id) == task.id:
            score = _finite(report.get("score")) if report.get("valid", True) else None
            at = _finite(report.get("submitted_at")) or 0.0
            rounds.append(Round(file.parent.name, file.with_name("submission.tar.gz"), score, at))
    return sorted(rounds, key=lambda entry: (entry.submitted_at, len(entry.name), entry.name))


def find_run(task: Task, path: Path) -> Run | None:
    """None when `path` is no run folder at all."""
    folders = task_folders(path) if path.is_dir() else []
    if not folders:
        return None
    found = [Run(folder, rounds) for folder in folders if (rounds := _read_rounds(folder, task))]
    if len(found) != 1:
        raise CannotDo(f"{path} holds {len(found)} runs of {task.id}. Give the folder of exactly one.")
    return found[0]
