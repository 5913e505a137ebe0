"""Which records a part holds, each with its source, subject and target."""

import math
from collections.abc import Iterator
from dataclasses import fields
from typing import NamedTuple

from kits.recordings.keys import Table
from kits.recordings.target_cells import TargetCells
from kits.recordings.targets import Targets
from runtime.faults import Fault
from runtime.preparing.build import Build
from runtime.reading.tables import Row, names_subjects, read_table
from runtime.subjects import share_of


class Listed(NamedTuple):
    source: str
    name: str
    subject: str
    target: list[float]


def _table(build: Build, source: str) -> Table | None:
    if (keys := build.protocol.get("table_by_source", {}).get(source) or build.protocol.get("table")) is None:
        return None
    try:
        return Table(**keys)
    except TypeError:
        known = ", ".join(key.name for key in fields(Table))
        raise Fault(
            f"task.yaml: protocol.table needs a `file`, and may have only the keys {known}."
        ) from None


def _share(build: Build) -> tuple[float, float]:
    share = build.options.get("share", [0, 1] if build.records else None)
    if not (isinstance(share, list) and len(share) == 2 and 0 <= share[0] < share[1] <= 1):
        raise Fault(f"task.yaml: parts.{build.name} needs `records`, or `options: {{share: [0, 0.6]}}`.")
    return share[0], share[1]


def _from_table(
    build: Build, source: str, table: Table, own: list[dict[str, str]]
) -> tuple[TargetCells, list[Listed]]:
    key, (start, stop) = table.name.lower(), _share(build)
    # Publishers correct their tables' other columns. The part's own digest covers what is read here.
    path = build.fetch_unpinned(source, table.file)
    required = [table.subject] if table.subject else []
    rows: dict[str, Row] = {}
    for row in read_table(path, key, required, subject=table.subject or "subject", errors="replace"):
        if (first := rows.setdefault(name := row.cells[key].removesuffix(".hea"), row)) is not row:
            raise Fault(
                f"{path}, line {row.line}: {name} stands twice, also in line {first.line}. Keep one row."
            )
    listed = {record["name"]: record["subject"] for record in own}
    if lacking := [name for name in listed if name not in rows]:
        raise Fault(f"{path} has no row whose {key} is {lacking[0]}. Correct the part {build.name}.")
    cells = TargetCells(
        Targets.of(build.protocol), {f"{path}, line {row.line}": row.cells for row in rows.values()}
    )
    found = []
    for name in listed or sorted(rows):
        row = rows[name]
        subject = listed.get(name, name) if row.subject == row.cells[key] else row.subject
        if start <= share_of(subject) < stop:
            found.append(Listed(source, name, subject, cells.read(f"{path}, line {row.line}")))
    lists_subjects = any(subject != name for name, subject in listed.items())
    if not (table.subject or lists_subjects or any(map(names_subjects, rows.values()))):
        raise Fault(
            f"{table.file} names no patients, so one could be on both sides of a split. Name their column as "
            f"`subject` in protocol.table. If each has only one record, write `subject: {table.name}`."
        )
    return cells, found


def _from_records(build: Build, source: str, own: list[dict[str, str]]) -> tuple[TargetCells, list[Listed]]:
    rows = {f"The record {record['name']} of {build.name}": record for record in own}
    cells = TargetCells(Targets.of(build.protocol), rows)
    return cells, [
        Listed(source, row["name"], row["subject"], cells.read(place)) for place, row in rows.items()
    ]


def listing(build: Build) -> Iterator[Listed]:
    """Source by source. A record whose target is unknown is left out and counted."""
    if not build.sources:
        raise Fault(f"task.yaml: parts.{build.name}.sources must name a source for this builder.")
    if len(build.sources) > 1 and any("source" not in record for record in build.records):
        raise Fault(
            f"The part {build.name} has several sources. Give its records' CSV file a column `source`."
        )
    unused = []
    for source in build.sources:
        own, table = (
            [record for record in build.records if build.source_of(record) == source],
            _table(build, source),
        )
        if build.records and not own:
            continue
        cells, found = _from_table(build, source, table, own) if table else _from_records(build, source, own)
        unused.append(set(cells.unused_values()))
        for each in found:
            if any(map(math.isnan, each.target)):
                build.note(each.name, {"left_out_without_target": 1})
            else:
                yield each
    if nowhere := sorted(set.intersection(*unused)):
        build.warn(f"protocol.values maps {', '.join(nowhere)}, which no cell of the targets holds.")
