"""Before parts are pinned: is any recording on both sides of a split, under whatever name?"""

import dataclasses
from collections.abc import Collection, Iterator

from ecg_edgebench.errors import CannotDo, progress
from ecg_edgebench.files import read_versioned
from ecg_edgebench.judging.part_folders import MANIFEST
from ecg_edgebench.judging.staging import Stage, staged
from ecg_edgebench.schema import Stored, parse
from ecg_edgebench.task.model import CohortSpec, PartSpec, Task
from ecg_edgebench.task.spec import PinnedFile

MAX_NAMED = 5
_SIGNAL_FILES = (".dat", ".mat", ".edf", ".bdf")


class _Shared(Stored):
    parts: list[str]
    records: list[str]
    seconds: float | None  # 0 where only a table says that they are of one person; None for equal files


class _Manifest(Stored):
    files: dict[str, PinnedFile]


class _Findings(Stored):
    compared: dict[str, list[int]]  # for each part: how many recordings, of how many
    found: list[_Shared]


def _full_name(part: PartSpec, name: str) -> str:
    if len(part.sources) > 1 and name.partition("/")[0] in part.sources:
        return name
    own = next((record.get("source") for record in part.records if record["name"] == name), None)
    return f"{own or part.sources[0]}/{name}"


def _equal_files(task: Task, stage: Stage, pairs: list[tuple[str, str]]) -> Iterator[_Shared]:
    """Whatever a builder has made of them."""

    def signal_files(part: str) -> dict[str, str]:
        files = parse(_Manifest, read_versioned(stage.folders[part] / MANIFEST), part).files
        named = {name.split("/", 2)[2]: file for name, file in files.items()}
        return {file.sha256: name for name, file in named.items() if name.lower().endswith(_SIGNAL_FILES)}

    for pair in pairs:
        one, other = map(signal_files, pair)
        for digest in sorted(one.keys() & other.keys()):
            yield _Shared(parts=list(pair), records=[one[digest], other[digest]], seconds=None)


def _findings(task: Task, cohort: CohortSpec, pairs: list[tuple[str, str]]) -> _Findings:
    sides = {f"side {name}": task.parts[name] for pair in pairs for name in pair}
    with staged(task, dataclasses.replace(cohort, parts=cohort.parts | sides), list(sides)) as stage:
        stage.prepare_missing()
        arguments = [str(stage.data), " ".join(task.kits), *map(":".join, pairs)]
        code, output = stage.python("-B", "-m", "runtime.audit.overlap", *arguments, capture=True)
    if code:
        raise CannotDo(f"Could not compare the parts of {task.id}, so nothing was pinned; see above.")
    findings = _Findings.model_validate_json(output.splitlines()[-1])
    if not findings.found:  # which would name the same recordings
        findings.found.extend(_equal_files(task, stage, pairs))
    return findings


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
    findings = _findings(task, cohort, pairs)
    counts = ", ".join(f"{done} of {of} in {name}" for name, (done, of) in findings.compared.items())
    progress(f"Recordings compared by their RR intervals: {counts}")
    problems = []
    for shared in findings.found:
        names = [_full_name(task.parts[p], r) for p, r in zip(shared.parts, shared.records, strict=True)]
        how = f"are the same recording for {shared.seconds:.0f} s" if shared.seconds else "are of one subject"
        how = "are the same file" if shared.seconds is None else how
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
