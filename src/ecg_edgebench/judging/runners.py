"""Where a judge runs. This machine is the plain case; `containers` and `harness` have the others."""

import contextlib
import importlib.metadata
import os
import sys
from collections.abc import Iterator
from pathlib import Path

from ecg_edgebench.files import temporary_folder, write_tree
from ecg_edgebench.judging.staging import Stage, staged
from ecg_edgebench.judging.submissions import Submission
from ecg_edgebench.task import benchmark, bundles
from ecg_edgebench.task.model import CohortSpec, Task

TIME_LIMIT_VARIABLE, CPUS_VARIABLE = "ECG_EDGEBENCH_TIME_LIMIT", "SFORGE_CPUS"  # as the judge reads them


def is_confined(isolation: dict[str, bool]) -> bool:
    """Well enough for code that nobody has read."""
    apart = isolation.get("user") or isolation.get("landlock")
    where_tried = (isolation.get(guard, True) for guard in ("task_repos", "apart", "own_files"))
    return bool(apart and isolation.get("seccomp") and all(where_tried))


def judge_arguments(submission: Submission, emit: str) -> list[str]:
    return ["--emit", emit, *([f"--refused={submission.refusal}"] if submission.refusal else [])]


@contextlib.contextmanager
def laid_out(
    task: Task, cohort: CohortSpec, submission: Submission, data: Path | None = None
) -> Iterator[tuple[Stage, Path]]:
    """A judge with its data prepared, and the submission as a folder."""
    bundles.require_pins(task, cohort, bundles.JUDGE_ROLES)
    with staged(task, cohort, data=data) as stage, temporary_folder() as folder:
        stage.prepare_missing()
        write_tree(folder, submission.files)
        yield stage, folder


class Runner:
    """Runs the judge in an image, with the images' libraries and every guard."""

    untrusted = True  # whether it is meant for code that nobody has read

    def libraries(self, task: Task) -> list[str]:
        """What a submission finds there. Runners that agree on this share their results."""
        return [f"python=={benchmark.PYTHON}", *benchmark.solution_libraries(task.repo)]

    def overrides(self) -> dict[str, str]:
        """The variables that reach its judge and change a submission's limits."""
        return {}

    def run(self, task: Task, cohort: CohortSpec, submission: Submission) -> str:
        """What the judge prints with `--emit full`. Several threads may call this at once."""
        raise NotImplementedError


def _installed(name: str) -> str:
    try:
        return f"{name}=={importlib.metadata.version(name)}"
    except importlib.metadata.PackageNotFoundError:
        return f"no {name}"


class Here(Runner):
    """On this machine, with whatever guards it allows: for our own code, and the task's."""

    untrusted = False

    def __init__(self, emit: str = "full", data: Path | None = None) -> None:
        self._emit = emit
        self._data = data

    def libraries(self, task: Task) -> list[str]:
        names = (library.partition("==")[0] for library in benchmark.solution_libraries(task.repo))
        return [f"python=={sys.version_info[0]}.{sys.version_info[1]}", *map(_installed, names)]

    def overrides(self) -> dict[str, str]:
        return {
            name: value for name in (TIME_LIMIT_VARIABLE, CPUS_VARIABLE) if (value := os.environ.get(name))
        }

    def run(self, task: Task, cohort: CohortSpec, submission: Submission) -> str:
        with laid_out(task, cohort, submission, self._data) as (stage, folder):
            places = [str(stage.code), str(folder), "--data", str(stage.data)]
            arguments = judge_arguments(submission, self._emit)
            place = "trusted" if self._trusts(task, submission) else "host"
            return stage.python(*places, "--place", place, *arguments, capture=True)[1]

    def _trusts(self, task: Task, submission: Submission) -> bool:
        return True


class ConfinedHere(Here):
    """On this machine, whose judge refuses to load a submission that it cannot confine."""

    untrusted = True

    def _trusts(self, task: Task, submission: Submission) -> bool:
        return False


class ForUser(Here):
    """The same, but the task's own solutions run anywhere. With `unconfined`, every submission does."""

    def __init__(self, *, unconfined: bool) -> None:
        super().__init__()
        self._unconfined = unconfined

    def overrides(self) -> dict[str, str]:
        return super().overrides() | ({"--unconfined": "1"} if self._unconfined else {})

    def _trusts(self, task: Task, submission: Submission) -> bool:
        return self._unconfined or submission.name.lower() in task.solutions
