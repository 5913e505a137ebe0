"""Prepare data and judge on this machine, by running a staged copy of the images' own code."""

import contextlib
import dataclasses
import json
import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ecg_edgebench import submissions
from ecg_edgebench.archive import BadArchive
from ecg_edgebench.bundle import PREPARE, local_bundle, require_pins
from ecg_edgebench.errors import CannotDo
from ecg_edgebench.files import read_versioned, temporary_folder, to_json, write_atomically, write_tree
from ecg_edgebench.manifest import Cohort, Task
from ecg_edgebench.paths import MIRROR_VARIABLE, data_folder, mirror
from ecg_edgebench.processes import run_with_heartbeat
from ecg_edgebench.statistics import Tally


@dataclass(frozen=True)
class Stage:
    """A judge laid out in a temporary folder, and where its data lies."""

    task: Task
    cohort: Cohort
    code: Path
    data: Path
    folders: dict[str, Path]

    def manifest(self, part: str) -> dict[str, Any]:
        return read_versioned(self.folders[part] / "manifest.json")


@dataclass(frozen=True)
class Judged:
    result: dict[str, Any]  # what `judge --json` prints
    tally: Tally | None  # None when invalid


# Runs the judge on a submission's folder with some more arguments, and gives its output.
Runner = Callable[[Stage, Path, list[str]], str]


def _run(arguments: list[str], cwd: Path, *, capture: bool) -> tuple[int, str]:
    # Not -I, which would hide libraries from `pip install --user`. No submission lies in `cwd`.
    command = [sys.executable, "-E", *arguments]
    output = subprocess.PIPE if capture else sys.__stderr__
    return run_with_heartbeat(command, cwd=cwd, env=os.environ | {MIRROR_VARIABLE: mirror()}, stdout=output)


@contextlib.contextmanager
def staged(task: Task, cohort: Cohort, data: Path | None = None) -> Iterator[Stage]:
    bundle, folders = local_bundle(task, cohort)
    data = data or data_folder(task.id)
    with temporary_folder() as code:
        write_tree(code, bundle.files)
        yield Stage(task, cohort, code, data, {name: data / folder for name, folder in folders.items()})


def _prepare(stage: Stage, parts: list[str]) -> None:
    if parts and _run([*PREPARE, str(stage.data), *parts], stage.code, capture=False)[0] != 0:
        raise CannotDo(f"Could not prepare the cohort {stage.cohort.name} of {stage.task.id}; see above.")


def prepare(task: Task, cohort: Cohort) -> dict[str, Path]:
    """Verify each of the cohort's parts, build what is missing or damaged, and give their folders."""
    require_pins(task, cohort)
    with staged(task, cohort) as stage:
        _prepare(stage, list(stage.folders))
        return stage.folders


def pin(task: Task, cohort: Cohort) -> list[Path]:
    """Trust today's files for the parts that have no pin. An existing pin is never changed."""
    new = {part.name: part for part in cohort.parts.values() if part.needs_pin and not part.pin}
    with temporary_folder() as data, staged(task, cohort, data) as stage:
        _prepare(stage, list(new))
        for name, part in new.items():
            manifest = stage.manifest(name)
            kept = {key: manifest[key] for key in ("sha256", "counts", "files", "arrays")}
            write_atomically(
                part.pin_file, to_json({"format": 1, "records_sha256": part.records_sha256, **kept})
            )
    return [part.pin_file for part in new.values()]


def run_here(stage: Stage, submission: Path, arguments: list[str]) -> str:
    command = [str(stage.code), str(submission), "--data", str(stage.data), "--best-effort", *arguments]
    return _run(command, stage.code, capture=True)[1]


def judge_output(
    task: Task,
    submission: str | Path,
    cohort: Cohort,
    emit: str,
    data: Path | None,
    runner: Runner = run_here,
) -> str:
    """What the judge prints for a harness, or with `emit="full"` for maintainers."""
    source = submissions.locate(task, submission)
    require_pins(task, cohort)
    with staged(task, cohort, data) as stage, temporary_folder() as scratch:
        # The evaluator checks each array's digest as it reads it, so here presence is enough.
        _prepare(stage, [name for name, folder in stage.folders.items() if not folder.is_dir()])
        try:
            folder, refusal = submissions.lay_out(task, source, scratch, cohort.limits), []
        except BadArchive as error:
            folder, refusal = scratch, [f"--refused={error}"]
        return runner(stage, folder, ["--emit", emit, *refusal])


def read_full_result(output: str) -> Judged:
    try:
        result = json.loads(output.splitlines()[-1])
    except (ValueError, IndexError) as error:
        raise CannotDo(f"The judge ended without a result. {output[-2000:]}") from error
    if fault := result.pop("fault"):
        raise CannotDo(fault)
    stored = result.pop("tally")
    tally = Tally.from_json(stored) if stored else None
    if tally:
        result["metrics"] |= tally.intervals()
    return Judged(result, tally)


def judge(
    task: Task,
    submission: str | Path,
    cohort: Cohort,
    *,
    time_limit: float | None = None,
    runner: Runner = run_here,
) -> Judged:
    if time_limit:
        cohort = dataclasses.replace(cohort, limits=cohort.limits | {"seconds": time_limit})
    judged = read_full_result(judge_output(task, submission, cohort, "full", None, runner))
    judged.result["submission"] = str(submission)
    for caveat in filter(None, (cohort.caveat, judged.result["metrics"].get("caveat"))):
        judged.result["summary"] += ("\n" if "\n" in judged.result["summary"] else " ") + caveat
    return judged
