"""From the paths that a user gives to the sets of runs that can be ranked against each other."""

import dataclasses
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from ecg_edgebench.analysis import runs
from ecg_edgebench.analysis.runs import AgentRun
from ecg_edgebench.analysis.runs.cohorts import feedback_cohort
from ecg_edgebench.analysis.runs.model import NO_COHORT
from ecg_edgebench.errors import CannotDo, suggestion
from ecg_edgebench.paths import Repo
from ecg_edgebench.results import Flag
from ecg_edgebench.task.loading import task_with_id
from ecg_edgebench.task.model import OFFICIAL, CohortSpec, Task

_UNKNOWN_COHORT = Flag(id=NO_COHORT, message="None of its files says which cohort gave its feedback.")


@dataclass(frozen=True)
class Heat:
    """The runs of one task that had their feedback from one cohort."""

    task: Task
    feedback: CohortSpec
    final: CohortSpec
    runs: list[AgentRun]


def _by_cohort(read: list[AgentRun], skipped: list[str]) -> dict[str, list[AgentRun]]:
    found = defaultdict(list)
    for run in (run for run in read if run.cohort):
        try:
            name = feedback_cohort(run).name
        except CannotDo as refusal:
            skipped.append(f"{run.id}: {refusal}")
        else:
            found[name].append(run)
    # A run that does not tell is taken to be on `official`, unless its neighbours give cause for doubt.
    doubt = [_UNKNOWN_COHORT] if found.keys() - {OFFICIAL} else []
    home = next(iter(found)) if len(found) == 1 else OFFICIAL
    for run in (run for run in read if not run.cohort):
        found[home].append(dataclasses.replace(run, flags=run.flags + doubt * run.started))
    return found


def _heats(task: Task, read: list[AgentRun], skipped: list[str]) -> Iterator[tuple[str, Heat]]:
    by_cohort = _by_cohort(read, skipped)
    for at, name in enumerate(sorted(by_cohort, key=lambda name: (name != OFFICIAL, name))):
        if final := task.final_for(feedback := task.cohort(name)):
            yield f"{task.id}-{name}" if at else task.id, Heat(task, feedback, final, by_cohort[name])
        else:
            skipped += [f"{run.id}: {task.id} has no cohort `final` or `sealed`." for run in by_cohort[name]]


def read_study(
    paths: Sequence[Path], repo: Repo, exclude: Collection[str]
) -> tuple[dict[str, Heat], list[str]]:
    """The heats by their names on the board, and a sentence on each run that is in none."""
    by_task, heats, skipped = defaultdict(list), dict[str, Heat](), list[str]()
    folders = sorted({folder for path in paths for folder in runs.require_task_folders(path)})
    known = {runs.run_id_of(folder) for folder in folders}
    for folder in folders:
        by_task[runs.task_id_of(folder)].append(folder)
    for task_id, own in sorted(by_task.items()):
        if task := task_with_id(repo, task_id):
            read, copies = runs.without_copies([runs.read_run(task, folder) for folder in own])
            known |= {name for run in read for name in run.names}
            heats |= dict(_heats(task, read, skipped))
            skipped += copies
        else:
            why = f"{task_id} is no task of {repo.root}. Check --task-repo."
            skipped += [f"{runs.run_id_of(folder)}: {why}" for folder in own]
    if not heats:
        raise CannotDo(f"No run can be ranked. {skipped[0]}")
    if unknown := sorted(set(exclude) - known):
        raise CannotDo(f"--exclude {unknown[0]}: there is no such run. {suggestion(unknown[0], known)}")
    return heats, skipped
