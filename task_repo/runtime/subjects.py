"""The one idea of a subject, and of a record's name in a part. The host loads this very file."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import PurePosixPath

Listed = Mapping[str, str]  # a record as task.yaml lists it: `name`, `subject`, and perhaps `source`
ALIAS = "of-"  # with a record's name after it, this stands for that record's subject


def subject_key(subject: str) -> str:
    """What is compared to tell whether two subjects are one, since spreadsheets rewrite numbers.

    >>> {subject_key(written) for written in ("007", "7", "7.0")}, subject_key("P07")
    ({'7'}, 'p07')
    """
    number = re.fullmatch(r"(\d+)(?:[.,]0{1,2})?", subject)
    return number[1].lstrip("0") or "0" if number else subject.casefold()


def share_of(subject: str) -> float:
    """Where a subject lies between 0 and 1. It never depends on which others there are.

    >>> share_of("007") == share_of("7.0")
    True
    """
    return int.from_bytes(hashlib.sha256(subject_key(subject).encode()).digest()[:6]) / (1 << 48)


def _person(record: Listed) -> tuple[str, str]:
    """A subject is unique only within its `source`, where records have one."""
    return record.get("source", "").casefold(), subject_key(record["subject"])


def count_subjects(records: Iterable[Listed]) -> int:
    """
    >>> count_subjects([{"source": source, "subject": "7"} for source in ("North", "north", "south")])
    2
    """
    return len(set(map(_person, records)))


def distinct_subjects(records: Sequence[Listed]) -> list[str]:
    """Each record's subject. Where two sources use one id, both have their source in front."""
    pairs = [_person(record) for record in records]
    sources = Counter(key for _, key in set(pairs))
    return [
        f"{source}/{key}" if sources[key] > 1 else record["subject"]
        for record, (source, key) in zip(records, pairs, strict=True)
    ]


def aliases(records: Sequence[Listed]) -> list[str]:
    """For each record, a name for its subject that says nothing but which records are that subject's.

    A digest of a patient's number would not do, since anyone can try all numbers.

    >>> aliases([{"name": name, "subject": who} for name, who in ("a7", "b7", "cc", "d8")])
    ['of-a', 'of-a', 'c', 'of-d']
    """
    first: dict[tuple[str, str], str] = {}
    for record in records:
        first.setdefault(_person(record), ALIAS + record["name"])
    for record in records:
        name = PurePosixPath(record["name"])
        if subject_key(record["subject"]) in (subject_key(str(name)), subject_key(name.name)):
            first[_person(record)] = record["subject"]  # a record's name, which is no secret
    return [first[_person(record)] for record in records]


def short_names(records: Sequence[Listed]) -> list[str]:
    """A name for each record's arrays: the shortest of its name, its path and its source's that is its own.

    >>> short_names([{"name": "data/100"}, {"name": "one/rec"}, {"name": "two/rec"}])
    ['100', 'one-rec', 'two-rec']
    """
    forms = []
    for record in records:
        path = PurePosixPath(record["name"])
        forms.append((path.name, "-".join(path.parts), "-".join([record.get("source", ""), *path.parts])))
    counts = [Counter(form[at] for form in forms) for at in (0, 1)]
    return [next((form[at] for at in (0, 1) if counts[at][form[at]] == 1), form[2]) for form in forms]
