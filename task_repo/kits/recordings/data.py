"""The builders that a `recordings` task names: from WFDB records and a table of targets, or made up."""

import hashlib
import math
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kits.recordings.recording import Recording, as_target
from kits.recordings.synthetic import make_recordings
from kits.recordings.targets import Targets
from runtime.build import Build
from runtime.faults import Fault
from runtime.fetch import DOWNLOADS_AT_ONCE, configured_mirror, is_remote
from runtime.parallel import in_order
from runtime.tables import read_table, subject_key
from runtime.wfdb_records import read_signals

BLOCK_BYTES = 32 << 20  # signals are stored in blocks, and only the one that is being filled is in memory


class _Row(NamedTuple):
    name: str
    subject: str
    target: list[float]


def share_of(subject: str) -> float:
    """Where a subject lies between 0 and 1. It never depends on which others there are.

    >>> share_of("007") == share_of("7.0")
    True
    """
    return int.from_bytes(hashlib.sha256(subject_key(subject).encode()).digest()[:6]) / (1 << 48)


def _from_table(build: Build, targets: Targets) -> Iterator[_Row]:
    table, listed = build.protocol["table"], {record["name"]: record["subject"] for record in build.records}
    if not isinstance(table, dict) or "file" not in table:
        raise Fault("task.yaml: protocol.table needs a file, as in {file: targets.csv, name: record}.")
    key, share = table.get("name", "name").lower(), build.options.get("share", [0, 1] if listed else None)
    if not (isinstance(share, list) and len(share) == 2 and 0 <= share[0] < share[1] <= 1):
        raise Fault(f"task.yaml: parts.{build.name} needs `records`, or `options: {{share: [0, 0.6]}}`.")
    # Publishers correct their tables' other columns. The part's own digest covers what is read here.
    path = build.fetch_unpinned(build.sources[0], table["file"])
    required = [*targets.columns, *([table["subject"]] if "subject" in table else [])]
    rows = read_table(path, key, required, subject=table.get("subject", "subject"), errors="replace")
    by_name = {row.cells[key].removesuffix(".hea"): row for row in rows}
    if lacking := [name for name in listed if name not in by_name]:
        raise Fault(f"{path} has no row whose {key} is {lacking[0]}. Correct the part {build.name}.")
    for name in listed or sorted(by_name):
        row = by_name[name]
        subject = listed.get(name, name) if row.subject == row.cells[key] else row.subject
        if share[0] <= share_of(subject) < share[1]:
            yield _Row(name, subject, targets.read(row.cells, f"{path}, line {row.line}"))


def _rows(build: Build) -> Iterator[_Row]:
    targets = Targets.of(build.protocol)
    own = (
        _Row(each["name"], each["subject"], targets.read(each, f"The record {each['name']} of {build.name}"))
        for each in build.records
    )
    for row in _from_table(build, targets) if "table" in build.protocol else own:
        if any(map(math.isnan, row.target)):
            build.note(row.name, {"left_out_without_target": 1})
        else:
            yield row


def _read(build: Build, row: _Row) -> tuple[Recording, str]:
    def fetch(file: str) -> Path:
        # Headers often hold age, sex and diagnosis, and a hash would confirm a guess at them.
        return (build.fetch_unpinned if file.endswith(".hea") else build.fetch)(build.sources[0], file)

    signals = read_signals(fetch, row.name)
    leads, signal, notes = signals.filled()
    build.note(row.name, notes)
    if wanted := build.protocol.get("leads"):
        have = [lead.lower() for lead in leads]
        if unclear := [lead for lead in wanted if have.count(lead.lower()) != 1]:
            raise Fault(
                f"The record {row.name} needs one lead {unclear[0]}, and has {', '.join(leads)}. "
                "Leave it out, or change protocol.leads."
            )
        leads, signal = tuple(wanted), signal[:, [have.index(lead.lower()) for lead in wanted]]
    target = as_target(np.reshape(row.target, Targets.of(build.protocol).shape))
    return Recording(row.name, signals.fs, leads, signal, target), row.subject


def recorded(build: Build) -> None:
    """A builder of WFDB records, with their targets from `protocol.table` or from the part's own CSV file.

    The part holds the records that it lists. If it lists none, it holds the table's subjects that fall into
    its option `share`, such as [0, 0.6]. A record whose target is unknown is left out and counted.
    """
    if len(build.sources) != 1:
        raise Fault(f"task.yaml: parts.{build.name}.sources must name one source for this builder.")
    rows = list(_rows(build))
    if is_remote(configured_mirror()):  # no pin lists the headers, so nothing has fetched them ahead
        fetch = partial(build.fetch_unpinned, build.sources[0])
        for _ in in_order(fetch, build.progress([f"{row.name}.hea" for row in rows]), DOWNLOADS_AT_ONCE):
            pass
    store(build, build.read_each(partial(_read, build), rows))


def synthetic(build: Build) -> None:
    """A builder of made-up patients with two recordings each. The option `subjects` says how many."""
    subjects = [record["name"] for record in build.records] or [
        f"{build.name}-{number}" for number in range(build.options.get("subjects", 30))
    ]
    store(build, ((each, name) for name in subjects for each in make_recordings(name, build.protocol)))


def store(build: Build, recordings: Iterable[tuple[Recording, str]]) -> None:
    """For a builder of your own: store recordings, each with its subject, taking one at a time.

    All targets go into one array, so that no digest can confirm a guess at one of them.
    """
    targets = Targets.of(build.protocol)
    names, subjects, values, places = [], [], [], []
    layouts: dict[tuple[float, tuple[str, ...]], int] = {}
    block: list[NDArray[np.float32]] = []
    number = size = 0
    for recording, subject in recordings:
        signal, target = np.asarray(recording.signal, np.float32), np.array(recording.target, float)
        if signal.shape[1:] != (len(recording.leads),) or not signal.size or not np.isfinite(signal).all():
            raise Fault(f"The signal of {recording.name} must be finite, of the shape (samples, leads).")
        if target.shape != targets.shape or not np.isfinite(target).all():
            raise Fault(f"The target of {recording.name} must be finite, of the shape {targets.shape}.")
        if size * signal.itemsize >= BLOCK_BYTES:
            build.save(f"signals.{number}", np.concatenate(block))
            block, number, size = [], number + 1, 0
        layout = layouts.setdefault((recording.fs, tuple(recording.leads)), len(layouts))
        places.append((number, size, size + signal.size, layout))
        block.append(signal.ravel())
        size += signal.size
        names.append(recording.name)
        subjects.append(subject_key(subject))
        values.append(target)
    if not names:
        raise Fault(f"The part {build.name} has no recording with a target. Give it records, or more share.")
    if twice := [name for name, count in Counter(names).items() if count > 1]:
        raise Fault(f"Two recordings of the part {build.name} are called {twice[0]}. Rename one.")
    build.save(f"signals.{number}", np.concatenate(block))
    build.save("places", np.array(places, np.int64))
    build.save("targets", np.array(values))
    build.info |= {"names": names, "subjects": subjects, "layouts": list(layouts)}
    build.counts = {"records": len(names), "subjects": len(set(subjects))}
