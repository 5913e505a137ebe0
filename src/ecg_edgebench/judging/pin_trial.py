"""What only a task's own evaluator can tell of parts that are being pinned: their classes and subjects."""

import dataclasses
from collections.abc import Collection

from ecg_edgebench.errors import CannotDo
from ecg_edgebench.files import to_json, write_atomically
from ecg_edgebench.judging.judge import judge_once
from ecg_edgebench.judging.output import Resamples
from ecg_edgebench.judging.runners import Here
from ecg_edgebench.judging.submissions import read_submission
from ecg_edgebench.shared import scale, subjects
from ecg_edgebench.task import people
from ecg_edgebench.task.model import CohortSpec, PartSpec, Task


def _tried(task: Task, cohort: CohortSpec) -> Resamples | None:
    """None if it gives no evidence, as an evaluator that is still being written does not."""
    if not (quickest := next((name for name in ("trivial", "starter") if name in task.solutions), None)):
        return None
    try:
        return judge_once(task, cohort, read_submission(task, quickest, cohort.limits), Here()).resamples
    except CannotDo as fault:
        if (
            scale.ABSENT_CLASS in str(fault)
            and cohort.parts["hidden"] is task.cohorts[cohort.name].parts["hidden"]
        ):
            raise CannotDo(f"{cohort.parts['hidden'].name}: {fault}\nNothing was pinned.") from None
        return None


def _subjects_in_evidence(task: Task, cohort: CohortSpec, part: PartSpec) -> list[str]:
    """Those that the evaluator names when this part is the hidden one, unless it only counts its rows."""
    evidence = _tried(task, dataclasses.replace(cohort, parts={**cohort.parts, "hidden": part}))
    named = evidence.subjects if evidence else []
    only_counted = {name.removeprefix("row ") for name in named} == set(map(str, range(len(named))))
    is_news = set(named) - {*(record["name"] for record in part.records), *subjects.short_names(part.records)}
    return named if is_news and not only_counted else []


def _lacks_subjects(task: Task, part: PartSpec) -> bool:
    is_listed = any(record["subject"] != record["name"] for record in part.records)
    return not (task.kits or is_listed or (part.pin and part.pin.subjects))


def try_new_pins(task: Task, cohort: CohortSpec, new: Collection[str]) -> None:
    """The task has those pins by now. They gain the subjects that neither a list nor the builder named."""
    if cohort.parts["hidden"].name in new and task.scale.metric_name == "f1_macro":
        _tried(task, cohort)
    sides = {part.name: part for role in people.ROLES if (part := cohort.parts[role]).name in new}
    named = {
        name: _subjects_in_evidence(task, cohort, part)
        for name, part in sides.items()
        if _lacks_subjects(task, part)
    }
    marks = {name: people.of_evidence(task, sides[name], found) for name, found in named.items() if found}
    for one, other in task.splits:
        known = (
            {**people.known(task, part), **people.of_marks(task, marks.get(part.name, {}))}
            for part in (one, other)
        )
        if (one.name in marks or other.name in marks) and (shared := list(people.in_both(*known))):
            raise CannotDo(
                f"By the evaluator's evidence, {len(shared)} subjects are both in {one.name} and in "
                f"{other.name}. Nothing was pinned. Split the data by patient, and give each patient one "
                "name in all parts."
            )
    for name, found in marks.items():
        if pin := sides[name].pin:
            completed = pin.model_copy(update={"subjects": found})
            write_atomically(sides[name].pin_file, to_json(completed.model_dump(exclude_none=True)))
