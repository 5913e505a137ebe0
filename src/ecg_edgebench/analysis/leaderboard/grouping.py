"""From the paths that a user gives to the sets of runs that can be ranked against each other."""

import dataclasses
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from ecg_edgebench.analysis import runs
from ecg_edgebench.analysis.leaderboard.rules import Rules, hours_within
from ecg_edgebench.analysis.runs import AgentRun, verdict
from ecg_edgebench.analysis.runs.cohorts import feedback_cohort
from ecg_edgebench.analysis.runs.model import NO_COHORT
from ecg_edgebench.errors import CannotDo, suggestion
from ecg_edgebench.paths import Repo
from ecg_edgebench.results import Flag
from ecg_edgebench.results.board import RunSettings
from ecg_edgebench.task.loading import task_with_id
from ecg_edgebench.task.model import CohortSpec, Task
from ecg_edgebench.task.roles import OFFICIAL
from ecg_edgebench.task.sources import all_code

_UNKNOWN_COHORT = Flag(id=NO_COHORT, message="None of its files says which cohort gave its feedback.")


@dataclass(frozen=True)
class TaskRuns:
    """The runs of one task that had their feedback from one cohort."""

    task: Task
    feedback: CohortSpec
    final: CohortSpec
    runs: list[AgentRun]
    settings: RunSettings  # that they need to count
    has_fair_run: bool


def _fair(read: list[AgentRun], rules: Rules) -> list[AgentRun]:
    """Only these shape a board."""
    return [run for run in read if not rules.exclusion(run) and not verdict.against(run, rules.counting)]


def _by_cohort(read: list[AgentRun], rules: Rules, skipped: list[str]) -> dict[str, list[AgentRun]]:
    found = defaultdict(list)
    for run in (run for run in read if run.cohort):
        try:
            name = feedback_cohort(run).name
        except CannotDo as refusal:
            skipped.append(f"{run.id}: {refusal}")
        else:
            found[name].append(run)
    # A run that does not tell is taken to be on `official`, unless its neighbours give cause for doubt.
    in_use = {name for name, own in found.items() if _fair(own, rules)}
    home = next(iter(in_use)) if len(in_use) == 1 else OFFICIAL
    for run in (run for run in read if not run.cohort):
        doubt = [_UNKNOWN_COHORT] if in_use - {OFFICIAL} and run.started else []
        found[home].append(dataclasses.replace(run, flags=run.flags + doubt))
    return found


def _boards(
    task: Task, read: list[AgentRun], rules: Rules, skipped: list[str]
) -> Iterator[tuple[str, TaskRuns]]:
    by_cohort = _by_cohort(read, rules, skipped)
    fair = {name: _fair(own, rules) for name, own in by_cohort.items()}
    for at, name in enumerate(sorted(by_cohort, key=lambda name: (not fair[name], name != OFFICIAL, name))):
        if final := task.final_for(feedback := task.cohort(name)):
            settings = verdict.settings_of_board(task, fair[name] or by_cohort[name], strict=rules.strict)
            own = TaskRuns(task, feedback, final, by_cohort[name], settings, bool(fair[name]))
            yield f"{task.id}-{name}" if at else task.id, own
        else:
            skipped += [f"{run.id}: {task.id} has no cohort `final` or `sealed`." for run in by_cohort[name]]


def _require_countable(flag: str, tasks: list[Task]) -> None:
    """An evaluator may raise flags of its own."""
    choices = verdict.CAUSES.keys() - set(verdict.UNSCORABLE)
    if flag in verdict.UNSCORABLE:
        raise CannotDo(f"--count {flag}: such a run has no entry that could be scored. Leave this out.")
    raised = (
        f"{quote}{flag}{quote}" in text for t in tasks for text in all_code(t).values() for quote in "\"'"
    )
    if flag not in choices and not any(raised):
        raise CannotDo(f"--count {flag}: no such flag keeps a run from counting. {suggestion(flag, choices)}")


def read_study(paths: Sequence[Path], repo: Repo, rules: Rules) -> tuple[dict[str, TaskRuns], list[str]]:
    """The sets by their names on the board, and a sentence on each run that is in none."""
    by_task, boards, skipped = defaultdict(list), dict[str, TaskRuns](), list[str]()
    folders = sorted({folder for path in paths for folder in runs.require_task_folders(path)})
    known = {runs.run_id_of(folder) for folder in folders}
    for folder in folders:
        by_task[runs.task_id_of(folder)].append(folder)
    for task_id, own in sorted(by_task.items()):
        if task := task_with_id(repo, task_id):
            read, copies = runs.without_copies([runs.read_run(task, folder) for folder in own])
            known |= {name for run in read for name in run.names}
            boards |= dict(_boards(task, read, rules, skipped))
            skipped += copies
        else:
            why = f"{task_id} is no task of {repo.root}. Check --task-repo."
            skipped += [f"{runs.run_id_of(folder)}: {why}" for folder in own]
    if not boards:
        raise CannotDo(f"No run can be ranked. {skipped[0]}")
    if unknown := sorted(rules.exclude.keys() - known):
        raise CannotDo(f"--exclude {unknown[0]}: there is no such run. {suggestion(unknown[0], known)}")
    for flag in rules.counting:
        _require_countable(flag, [each.task for each in boards.values()])
    return boards, skipped


def with_hours(rules: Rules, boards: Mapping[str, TaskRuns]) -> Rules:
    """All tasks get the same, so that their curves can be averaged."""
    fair = [each for each in boards.values() if each.has_fair_run]
    in_use = (
        [each for each in fair if verdict.are_official(each.settings, each.task)] or fair or boards.values()
    )
    longest = max(each.settings.timeout for each in in_use)
    return dataclasses.replace(rules, hours=rules.hours or hours_within(longest))
