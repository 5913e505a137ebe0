"""Folds for a task whose layout no kit knows: some records as a part, and the folds' evidence."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from runtime.faults import Fault
from runtime.parts import FORMAT, MANIFEST, Part, array_digest, part_digest
from runtime.scores.evidence import Answers, Counts, Evidence, Totals
from runtime.subjects import short_names

NAME_THEM = "List the part's `records` with their subjects, or have its builder call `build.store_subjects`."


def unlisted_records(part: Part) -> list[dict[str, str]]:
    """As its builder stored them. Failing that, its rows or its arrays' names, each a subject of its own."""
    names, subjects = part.info.get("names"), part.info.get("subjects")
    if not isinstance(names, list):
        if all("." in name for name in part.arrays):
            names = sorted({name.rpartition(".")[0] for name in part.arrays})
        else:
            names = [f"row-{at}" for at in range(len(part.load(min(part.arrays))))]
    if not isinstance(subjects, list) or len(subjects) != len(names):
        subjects = names
    return [{"name": str(name), "subject": str(who)} for name, who in zip(names, subjects, strict=True)]


def share_subjects(by_fold: Sequence[Evidence]) -> bool:
    """Whether the evaluator names one subject in two folds. Mere numbers of rows are no subjects."""
    named = [set(map(str, each.subjects)) for each in by_fold if each.subjects is not None]
    named = [each for each in named if each != set(map(str, range(len(each))))]
    return sum(map(len, named)) > len(set[str]().union(*named))


def subjects_by_evidence(folds: Sequence[Sequence[int]], by_fold: Sequence[Evidence]) -> list[str]:
    """Each record's, if the evidence has a row for each."""
    found: dict[int, str] = {}
    for fold, evidence in zip(folds, by_fold, strict=True):
        if evidence.subjects is None or len(evidence.subjects) != len(fold):
            raise Fault(f"Patients are in several folds, and the evidence does not say which. {NAME_THEM}")
        found |= dict(zip(fold, map(str, evidence.subjects), strict=True))
    return [found[at] for at in sorted(found)]


def owners(part: Part, records: Sequence[Mapping[str, str]]) -> dict[str, int]:
    """For each array that is called `<record>` or `<record>.<anything>`, that record's position."""
    position = {record["name"].replace("/", "-"): at for at, record in enumerate(records)}
    position |= {name: at for at, name in enumerate(short_names(records))}
    stems = {name: name if name in position else name.rpartition(".")[0] for name in part.arrays}
    return {name: position[stem] for name, stem in stems.items() if stem in position}


def write_subset(part: Part, records: Sequence[Mapping[str, str]], kept: Sequence[int], folder: Path) -> None:
    """An array must be one record's, or have a row for each. Of `info`, only the lists of records are cut."""
    owner, wanted, arrays = owners(part, records), set(kept), {}
    folder.mkdir()
    for name, digest in part.arrays.items():
        if name in owner:
            if owner[name] in wanted:
                (folder / part.path(name).name).symlink_to(part.path(name).absolute())
                arrays[name] = digest
        elif (whole := part.load(name)).shape[:1] == (len(records),):
            np.save(folder / part.path(name).name, rows := whole[list(kept)])
            arrays[name] = array_digest(rows)
        else:
            raise Fault(
                f"The array {name} cannot be split by record. Have the builder save `<record>.{name}` for "
                "each record or one row for each, or give the task a workspace/score.py of its own."
            )
    info = dict(part.info)
    for key in ("records", "names", "subjects"):
        if isinstance(listed := info.get(key), list) and len(listed) == len(records):
            info[key] = [listed[at] for at in kept]
    manifest = {"format": FORMAT, "sha256": part_digest(arrays, info), "arrays": arrays, "info": info}
    (folder / MANIFEST).write_text(json.dumps(manifest), encoding="utf-8")


def joined(folds: Sequence[Evidence]) -> Evidence:
    """The rows of all folds as one evidence."""

    def rows(name: str) -> list[Any]:
        return [row for fold in folds for row in getattr(fold, name)]

    first = folds[0]
    subjects = None if first.subjects is None else rows("subjects")
    groups = None if first.groups is None else rows("groups")
    if isinstance(first, Totals):
        sums = dict(zip(first.sums, np.concatenate([fold.columns[0] for fold in folds]).T, strict=True))
        return Totals(sums, subjects, groups)
    if isinstance(first, Counts):
        return Counts(np.array(rows("counts")), first.classes, subjects, groups)
    return Answers(rows("true"), rows("predicted"), subjects, groups)


def as_arrays(evidence: Evidence) -> dict[str, Any]:
    """To save. Signals of unequal lengths each get a name of their own."""
    named = {"subjects": evidence.subjects, "groups": evidence.groups}
    arrays: dict[str, Any] = {name: rows for name, rows in named.items() if rows is not None}
    if isinstance(evidence, Totals):
        return arrays | dict(evidence.sums)
    if isinstance(evidence, Counts):
        return arrays | {"counts": evidence.counts}
    for name, column in zip(("true", "predicted"), evidence.columns, strict=True):
        if column.dtype == object:
            arrays |= {f"{name}.{at}": row for at, row in enumerate(column)}
        else:
            arrays[name] = column
    return arrays
