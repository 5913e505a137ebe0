"""Who is in a part, as far as its list, its pin or its prepared data says, and whom two parts share."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

from ecg_edgebench.files import Json, sha256
from ecg_edgebench.shared import subjects
from ecg_edgebench.task.model import PartSpec, Task

# By <source>/<record>, the marks of a record's subject. Two records that share a mark are of one person.
People = Mapping[str, set[str]]

ROLES = ("public", "train", "hidden")  # of the parts that hold patients
_SYNTHETIC = "synthetic"


def _dataset(task: Task, source: str) -> str:
    """Ids outlast a database's versions, and a task's name for it."""
    return task.sources[source].path.partition("/")[0] if source in task.sources else source


def _mark(task: Task, source: str, subject: str) -> str:
    """A digest, since pins are committed and a hospital's ids should not be."""
    return sha256(f"{_dataset(task, source)}/{subjects.subject_key(subject)}")[:16]


def _listed(task: Task, part: PartSpec) -> dict[str, str]:
    marks = {}
    for record in part.records:
        source = record.get("source") or next(iter(part.sources), _SYNTHETIC)
        source = source.lower() if source.lower() in part.sources else source
        marks[f"{source}/{record['name']}"] = _mark(task, source, record["subject"])
    return marks


def as_built(task: Task, part: PartSpec, manifest: Json) -> dict[str, str] | None:
    """Each record's mark, if the builder has stored `names` and their `subjects` in the part's `info`."""
    info = manifest.get("info")
    names, people = (info.get(key) if isinstance(info, dict) else None for key in ("names", "subjects"))
    people = manifest.get("true_subjects") or people
    if not (isinstance(names, list) and isinstance(people, list) and len(names) == len(people)):
        return None
    found, listed = {}, _listed(task, part)
    for name, subject in zip(map(str, names), map(str, people), strict=True):
        named = name.partition("/")[0]
        source = named if len(part.sources) > 1 and named in part.sources else None
        name, subject = (text.removeprefix(f"{source}/") if source else text for text in (name, subject))
        source = source or next(iter(part.sources), _SYNTHETIC)
        is_alias = subject.startswith(subjects.ALIAS) and f"{source}/{name}" in listed
        found[f"{source}/{name}"] = listed[f"{source}/{name}"] if is_alias else _mark(task, source, subject)
    return found


def of_evidence(task: Task, part: PartSpec, named: Iterable[str]) -> dict[str, str]:
    """The marks of the subjects that an evaluator named. Each stands in for its own record."""
    source = next(iter(part.sources), _SYNTHETIC)
    marks = sorted(_mark(task, source, subject) for subject in named)
    return {f"{source}/subject-{mark}": mark for mark in marks}


def of_marks(task: Task, marks: Mapping[str, str]) -> dict[str, set[str]]:
    alias = {name: group.records[0] for group in task.same_subject for name in group.records}
    found = {}
    for name, mark in marks.items():
        same = (each.partition("/") for each in (name, alias.get(name, name)))
        found[name] = {mark, *(f"{_dataset(task, source)}/{record}" for source, _, record in same)}
    return found


def known(task: Task, part: PartSpec) -> People:
    """Without its data. Empty for a part that neither lists its records nor has them in its pin."""
    found = of_marks(task, _listed(task, part))
    for name, marks in of_marks(task, (part.pin and part.pin.subjects) or {}).items():
        found[name] = found.get(name, set()) | marks
    return found


def in_both(one: People, other: People) -> Iterator[tuple[str, str]]:
    """Each pair of records, one from each side, that are of the same person."""
    names_by_mark = defaultdict(list)
    for name, marks in one.items():
        for mark in marks:
            names_by_mark[mark].append(name)
    for name, marks in other.items():
        for match in dict.fromkeys(each for mark in sorted(marks) for each in names_by_mark[mark]):
            yield match, name


def share(part: PartSpec) -> tuple[float, float] | None:
    """The stretch of its sources' subjects that it holds, if it is made that way."""
    match part.options.get("share"):
        case [int() | float() as start, int() | float() as stop] if part.sources and not part.records:
            return start, stop
    return None


def shares_overlap(task: Task, one: PartSpec, its_task: Task, other: PartSpec) -> bool:
    mine, theirs = share(one), share(other)
    datasets = {_dataset(task, name) for name in one.sources} & {
        _dataset(its_task, name) for name in other.sources
    }
    return bool(mine and theirs and datasets and max(mine[0], theirs[0]) < min(mine[1], theirs[1]))
