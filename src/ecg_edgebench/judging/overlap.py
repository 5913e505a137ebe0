"""Before parts are pinned: is any recording on both sides of a split, under whatever name?"""

import dataclasses
from collections.abc import Collection

from ecg_edgebench.errors import CannotDo, progress
from ecg_edgebench.judging.staging import staged
from ecg_edgebench.schema import Stored
from ecg_edgebench.task.model import CohortSpec, PartSpec, Task

MAX_NAMED = 5


class _Shared(Stored):
    parts: list[str]
    records: list[str]
    seconds: float  # 0 where only the builder's table says that they are of one person


class _Findings(Stored):
    compared: dict[str, list[int]]  # for each part: how many recordings, of how many
    found: list[_Shared]


def _full_name(part: PartSpec, name: str) -> str:
    if len(part.sources) > 1 and name.partition("/")[0] in part.sources:
        return name
    own = next((record.get("source") for record in part.records if record["name"] == name), None)
    return f"{own or part.sources[0]}/{name}"


def _findings(task: Task, cohort: CohortSpec, pairs: list[tuple[str, str]]) -> _Findings | None:
    sides = {f"side {name}": task.parts[name] for pair in pairs for name in pair}
    with staged(task, dataclasses.replace(cohort, parts=cohort.parts | sides), list(sides)) as stage:
        if not (stage.code / "runtime/audit/overlap.py").exists():  # the repo has its own, earlier runtime
            return None
        stage.prepare_missing()
        arguments = [str(stage.data), " ".join(task.kits), *map(":".join, pairs)]
        code, output = stage.python("-B", "-m", "runtime.audit.overlap", *arguments, capture=True)
    if code:
        raise CannotDo(f"Could not compare the parts of {task.id}, so nothing was pinned; see above.")
    return _Findings.model_validate_json(output.splitlines()[-1])


def refuse_shared_recordings(task: Task, cohort: CohortSpec, new: Collection[str]) -> None:
    """Compare each of the `new` parts, which are built, with those across a split that are new or pinned."""
    pairs = [
        (one.name, other.name)
        for one, other in task.splits
        if one is not other
        and (one.name in new or other.name in new)
        and all(part.name in new or part.pin for part in (one, other))
    ]
    if not pairs:
        return
    if not (findings := _findings(task, cohort, pairs)):
        progress(
            "warning: this task repo's own runtime cannot look for a recording on both sides of a split."
        )
        return
    counts = ", ".join(f"{done} of {of} in {name}" for name, (done, of) in findings.compared.items())
    progress(f"Recordings compared by their RR intervals: {counts}")
    problems = []
    for shared in findings.found:
        names = [_full_name(task.parts[p], r) for p, r in zip(shared.parts, shared.records, strict=True)]
        how = f"are the same recording for {shared.seconds:.0f} s" if shared.seconds else "are of one subject"
        text = f"{names[0]} in {shared.parts[0]} and {names[1]} in {shared.parts[1]} {how}"
        if task.is_known_flaw(*names):
            progress(f"Declared as a known flaw: {text}")
        else:
            problems.append(text)
    if problems:
        more = f"; and {len(problems) - MAX_NAMED} more" if len(problems) > MAX_NAMED else ""
        raise CannotDo(
            f"{'; '.join(problems[:MAX_NAMED])}{more}. Nothing was pinned. Move one of each pair, "
            "or declare the pair under same_subject with a known_flaw."
        )
