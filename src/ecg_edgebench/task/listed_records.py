"""What a builder, and so an image, is told of a part's records. A clinic's list often holds much more."""

import re
from pathlib import Path

from ecg_edgebench.errors import CannotDo
from ecg_edgebench.paths import PACKAGED_REPO
from ecg_edgebench.shared import subjects
from ecg_edgebench.task import sources
from ecg_edgebench.task.model import PartSpec, Task

ALWAYS = ("name", "source", "subject")
_QUOTED = re.compile(r"""(?=(["'])([^"'\n]{1,100})\1)""")


def has_aliases(part: PartSpec) -> bool:
    """A pin of an earlier release covers the subjects as they are listed, so its part must keep those."""
    return not part.pin or bool(part.pin.aliased)


def _words_in(value: object) -> set[str]:
    if isinstance(value, dict):
        return _words_in([*value, *value.values()])
    return {word for each in value for word in _words_in(each)} if isinstance(value, list) else {str(value)}


def _named_columns(task: Task, part: PartSpec) -> set[str]:
    """Those that the task's own code has in quotes, or that its protocol or options name."""
    ours = ("runtime/", *(f"kits/{kit.name}/" for kit in PACKAGED_REPO.glob("kits/*")))
    own = (text for name, text in sources.all_code(task).items() if not name.startswith(ours))
    options = [task.protocol, part.options, *(cohort.options for cohort in task.cohorts.values())]
    return {
        word.lower() for word in _words_in(options) | {w for text in own for _, w in _QUOTED.findall(text)}
    }


def _subject_columns(records: list[dict[str, str]]) -> list[str]:
    """`subject`, and the column that it was taken from, such as `patient_id`."""
    key = subjects.subject_key
    named = [each for each in records if each["subject"] != each["name"]]
    others = [column for first in named[:1] for column in first if column not in ALWAYS]
    return [
        "subject",
        *(column for column in others if all(key(r[column]) == key(r["subject"]) for r in named)),
    ]


def refuse_unnamed_subjects(task: Task, file: Path) -> None:
    """In a list without patients, a column that nothing reads and whose cells repeat may well be theirs."""
    for name in (name for name in task.parts if not task.parts[name].names_subjects):
        records = task.parts[name].records
        repeating = [column for column in records[0] if len({r[column] for r in records}) < len(records)]
        named = {*ALWAYS, *_named_columns(task, task.parts[name])} if repeating else set()
        if unread := [column for column in repeating if column not in named]:
            raise CannotDo(
                f"{file}: parts.{name}.records: it names no patients, and `{unread[0]}` could be them. Call "
                "their column `subject`. If each has only one record, repeat the records' names under that."
            )


def for_images(task: Task, part: PartSpec) -> list[dict[str, str]]:
    """Only the columns that something reads, and for each subject an alias."""
    wanted = {*ALWAYS, *_named_columns(task, part)} if part.records else set()
    kept = [{column: cell for column, cell in record.items() if column in wanted} for record in part.records]
    if not has_aliases(part):
        return kept
    columns = _subject_columns(kept)
    return [
        each | dict.fromkeys(columns, alias) for each, alias in zip(kept, subjects.aliases(kept), strict=True)
    ]
