"""From `task.yaml` and the files that it names to a `Task`."""

import functools
import re
from collections.abc import Collection
from pathlib import Path
from typing import Literal

from ecg_edgebench.errors import CannotDo, near_miss, progress, suggestion
from ecg_edgebench.paths import Repo, child
from ecg_edgebench.schema import parse
from ecg_edgebench.shared import faults, scale, tables
from ecg_edgebench.task import free_keys, listed_records, sources
from ecg_edgebench.task.model import CohortSpec, PartSpec, Task
from ecg_edgebench.task.roles import FINAL, OFFICIAL, SEALED, SMOKE, Role, roles_of
from ecg_edgebench.task.safe_yaml import read_yaml
from ecg_edgebench.task.spec import CohortKeys, LimitKeys, ScoreSpec, TaskKeys


def _solutions(folder: Path) -> dict[str, Path]:
    others = (path for path in sorted(folder.glob("solutions/[!._]*")) if path.name != "shared")
    found = [child(folder, "starter"), child(folder, "reference"), *others]
    return {path.stem.lower(): path for path in found if path.is_dir() or path.suffix == ".py"}


def _records(folder: Path, listed: str | list[str] | None) -> tuple[list[dict[str, str]], bool]:
    """And whether their patients are named. A bare list of names says that each is one."""
    if not isinstance(listed, str):
        return [{"name": name, "subject": name} for name in listed or []], True
    try:
        rows = tables.read_table(folder / listed, "name", limit=tables.MAX_RECORDS_BYTES)
    except faults.Fault as fault:
        raise CannotDo(str(fault)) from None
    return [row.cells | {"subject": row.subject} for row in rows], tables.names_subjects(rows[0])


def _scale(spec: ScoreSpec, file: Path) -> scale.Scale:
    name = spec.metric or "f1_macro"
    direction: Literal["maximize", "minimize"]
    if name in scale.BUILT_IN:
        direction = "minimize" if name in scale.ERRORS else "maximize"
        unit = spec.unit or "" if name in (*scale.ERRORS, "ratio") else "%"
        if spec.direction not in (None, direction) or spec.unit not in (None, unit):
            raise CannotDo(
                f"{file}: score: {name} has the direction {direction} and the unit {unit!r}. "
                "Leave those keys out, or name another metric."
            )
    elif not re.fullmatch(r"[\w.]+:\w+", name):
        raise CannotDo(f"{file}: score.metric: {name!r} is not defined. {suggestion(name, scale.BUILT_IN)}")
    elif spec.direction is None:
        raise CannotDo(f"{file}: score.direction: missing. Say whether to maximize or minimize {name}.")
    else:
        direction, unit = spec.direction, spec.unit or ""
    usual = (None, 0) if direction == "minimize" else (0, 100) if unit == "%" else (None, None)
    worst, best = (
        (usual[0] if spec.worst is None else spec.worst),
        (usual[1] if spec.best is None else spec.best),
    )
    if worst is None or best is None:
        key, rescaled = ("worst", 0) if worst is None else ("best", 100)
        raise CannotDo(f"{file}: score.{key}: missing. Give the score that a harness rescales to {rescaled}.")
    found = scale.Scale(spec.metric, direction, spec.least_gain, unit, worst, best, spec.log)
    if spec.log and min(worst, best) <= 0:
        raise CannotDo(f"{file}: score.log: on a log scale, worst and best must be above 0. Correct them.")
    if found.sign * (best - worst) <= 0 or found.sign * (worst - found.invalid_score) < 0:
        raise CannotDo(
            f"{file}: score: from worst {worst:g} to best {best:g} is no way to {direction}. Correct them."
        )
    return found


def _known(file: Path, key: str, name: str, choices: Collection[str]) -> str:
    if name not in choices:
        raise CannotDo(f"{file}: {key}: {name!r} is not defined. {suggestion(name, choices)}")
    return name


def _cohort(
    file: Path, name: str, keys: CohortKeys, role: Role, parts: dict[str, PartSpec], limits: LimitKeys
) -> CohortSpec:
    named = {"public": keys.public, "train": keys.train or keys.public, "hidden": keys.hidden}
    named |= {key: part for key, part in (("extra", keys.extra), ("workspace", keys.workspace)) if part}
    return CohortSpec(
        name=name,
        parts={key: parts[_known(file, f"cohorts.{name}.{key}", part, parts)] for key, part in named.items()},
        options=keys.options,
        limits=limits.model_copy(update=keys.limits.model_dump(exclude_unset=True)),
        signal=keys.signal,
        note=keys.note,
        like_final=keys.like_final,
        role=role,
    )


def _refuse_misplaced_parts(task: Task, file: Path) -> None:
    counting = [c for c in task.cohorts.values() if c is task.official or c.role.is_unseen]
    on_both_sides = [one for one, other in task.splits if one is other]
    for cohort in counting:
        if any(cohort.parts["hidden"] is part for part in on_both_sides):
            raise CannotDo(
                f"{file}: cohorts.{cohort.name}.hidden: the part {cohort.parts['hidden'].name} is on both "
                "sides of a split, so remembering it would pay. Give each side a part of its own."
            )
    for part in task.parts.values():
        for source in {record.get("source", "").lower() for record in part.records} & task.sources.keys():
            if source not in part.sources:
                raise CannotDo(f"{file}: parts.{part.name}.sources: its records name {source} too. Add it.")


def _refuse_misspelt_cohorts(task: Task, file: Path) -> None:
    """Under another name than these two, a cohort's patients rank no runs, and can go into an image."""
    for name, cohort in task.cohorts.items():
        has_other_patients = cohort.parts["hidden"] is not task.official.parts["hidden"]
        meant = near_miss(name, {SEALED, FINAL} - task.cohorts.keys())
        if meant and has_other_patients and cohort.role.gives_feedback:
            raise CannotDo(
                f"{file}: cohorts.{name}: did you mean {meant!r}? If not, choose a name less like it."
            )


@functools.cache
def _warn_once(message: str) -> None:
    progress(f"warning: {message}")


def load_task(repo: Repo, folder: Path) -> Task:
    file = child(folder, "task.yaml", "task.yml")
    written = read_yaml(file)
    if isinstance(written, dict) and isinstance(written.get("id"), str):
        written["id"] = written["id"].lower()
    spec = parse(TaskKeys, written, file)
    if spec.id != folder.name.lower():
        raise CannotDo(f"{file}: id: {spec.id!r} is not the folder's name. Rename one to match the other.")
    listed = {name: _records(folder, part.records) for name, part in spec.parts.items()}
    parts = {
        name: PartSpec(
            name=name,
            builder=part.builder,
            sources=[_known(file, f"parts.{name}.sources", each, spec.sources) for each in part.sources],
            records=listed[name][0],
            names_subjects=listed[name][1] or "table" in spec.protocol,
            options=part.options,
            unpinned=part.unpinned,
            pin_file=folder / "pins" / f"{name}.json",
        )
        for name, part in spec.parts.items()
    }
    for name, keys in spec.cohorts.items():
        if keys.for_runs:
            _known(file, f"cohorts.{name}.for_runs", keys.for_runs, spec.cohorts.keys() - {name})
        if keys.final:
            _known(file, f"cohorts.{name}.final", keys.final, spec.cohorts.keys() - {name, OFFICIAL, SMOKE})
    cohorts = {
        name: _cohort(file, name, spec.cohorts[name], role, parts, spec.limits)
        for name, role in roles_of(spec.cohorts).items()
    }
    if any(part.sources for part in cohorts[SMOKE].parts.values()):
        raise CannotDo(f"{file}: cohorts.smoke: it must need no download. Use parts without `sources`.")
    solutions = _solutions(folder)
    for row in spec.compare.also:
        _known(file, "compare.also.solution", row.solution, solutions)
        _known(file, "compare.also.cohort", row.cohort, cohorts)
    ladder = spec.ladder or [name for name in ("trivial", "starter", "reference") if name in solutions]
    task = Task(
        repo=repo,
        folder=folder,
        id=spec.id,
        name=spec.name.strip(),
        version=spec.version,
        description=spec.description.strip(),
        kits=[_known(file, "kits", kit, repo.kit_names()) for kit in spec.kits],
        adapter=spec.adapter,
        scale=_scale(spec.score, file),
        protocol=spec.protocol,
        sources={
            name: source if source.path else source.model_copy(update={"path": f"{name}/own"})
            for name, source in spec.sources.items()
        },
        parts=parts,
        same_subject=spec.same_subject,
        cohorts=cohorts,
        solutions=solutions,
        ladder=[_known(file, "ladder", name, solutions) for name in ladder],
        published=spec.published,
        compare=spec.compare,
        max_submissions=spec.max_submissions,
    )
    _refuse_misplaced_parts(task, file)
    _refuse_misspelt_cohorts(task, file)
    listed_records.refuse_unnamed_subjects(task, file)
    sources.refuse_hidden_evaluator(task)
    for warning in free_keys.check(task, file):
        _warn_once(warning)
    return task


def load_tasks(repo: Repo) -> list[Task]:
    return [load_task(repo, folder) for folder in repo.task_folders()]


def task_with_id(repo: Repo, task_id: str) -> Task | None:
    """For a result or a run, which may be of a task that is not at hand."""
    folder = repo.folders_by_id().get(task_id)
    return load_task(Repo(folder.parents[1]), folder) if folder else None


def find_task(repo: Repo, prefix: str) -> Task:
    """One of the repo's own tasks, or else one of the packaged ones."""
    folders, wanted = repo.folders_by_id(), prefix.lower()
    matches = [wanted] if wanted in folders else [name for name in folders if name.startswith(wanted)]
    matches = [name for name in matches if folders[name].parents[1] == repo.root] or matches
    if len(matches) > 1:
        raise CannotDo(f"{prefix!r} could mean {' or '.join(matches)}. Give more of the name.")
    if not matches:
        raise CannotDo(f"There is no task {prefix!r} in {repo.root}. {suggestion(prefix, folders)}")
    return load_task(Repo(folders[matches[0]].parents[1]), folders[matches[0]])
