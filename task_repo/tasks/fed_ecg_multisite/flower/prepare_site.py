"""Turn a hospital's WFDB recordings into the arrays that its SuperNode reads, by the task's own rules."""

import argparse
import csv
import io
import json
import re
import sys
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from federation_app import PROTOCOL
from federation_app.site_data import files_in

from public.labels import label_names
from public.rules import Admitted, Excluded, Facts, admit, check_facts
from public.splitting import by_patient
from public.wfdb_files import read_layout, read_samples
from runtime.faults import Fault

COLUMNS = ("record", "labels", "age")


@dataclass(frozen=True)
class Entry:
    header: Path
    facts: Facts


def read_table(table: Path) -> list[Entry]:
    text = table.read_text(encoding="utf-8-sig", errors="replace")
    delimiter = max(",;\t", key=text.partition("\n")[0].count)
    names, entries = label_names(PROTOCOL), dict[Path, Entry]()
    for line, cells in enumerate(csv.DictReader(io.StringIO(text), delimiter=delimiter), 2):
        if None in cells or None in cells.values():
            raise Fault(
                f"{table}, line {line}: the cells do not match the first line. Separate labels by spaces."
            )
        row = {column.strip().lower(): cell.strip() for column, cell in cells.items()}
        if not set(COLUMNS) <= row.keys():
            raise Fault(f"{table} needs the columns {', '.join(COLUMNS)} in its first line.")
        given = set(re.findall(r"[^\s;,]+", row["labels"].upper()))
        if unknown := sorted(given - set(names)):
            raise Fault(f"{table}, line {line}: {unknown[0]} is no label. Use these: {' '.join(names)}.")
        header = table.parent / f"{row['record'].removesuffix('.hea')}.hea"
        if header in entries:
            raise Fault(f"{table}, line {line}: {row['record']} stands twice. Put its labels in one row.")
        labels = np.array([name in given for name in names], np.uint8)
        entries[header] = Entry(header, Facts(row.get("patient") or str(row["record"]), labels, row["age"]))
    return list(entries.values())


def _read(entry: Entry) -> Admitted:
    check_facts(entry.facts)
    layout = read_layout(entry.header)
    return admit(read_samples(entry.header.with_suffix(layout.suffix), layout), PROTOCOL)


def _write(folder: Path, entries: list[Entry]) -> None:
    folder.mkdir(parents=True)
    files, shape = files_in(folder), (len(entries), len(PROTOCOL["leads"]), PROTOCOL["samples"])
    signals = np.lib.format.open_memmap(files["signals"], "w+", np.float16, shape)
    for row, entry in enumerate(entries):
        signals[row] = _read(entry).signal
    signals.flush()
    np.save(files["labels"], np.array([entry.facts.labels for entry in entries]))


def prepare(table: Path, out: Path, test_share: float) -> dict[str, object]:
    if (out / "train").exists() or (out / "test").exists():
        raise Fault(f"{out} already holds a site. Remove it, or choose another --out.")
    kept, excluded, changed = [], Counter[str](), Counter[str]()
    for entry in read_table(table):
        try:
            changed.update(_read(entry).changes)
            kept.append(entry)
        except Excluded as error:
            excluded[error.reason] += 1
            print(f"left out {entry.header.stem}: {error}", file=sys.stderr)
    train, test = by_patient([entry.facts.subject for entry in kept], [1 - test_share, test_share], "site")
    if not train:
        raise Fault(f"No recording of {table} is left to train on. Check the table and the messages above.")
    for name, rows in (("train", train), ("test", test)):
        if rows:
            _write(out / name, [kept[row] for row in rows])
    return {"train": len(train), "test": len(test), "excluded": excluded, "changed": changed}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", type=Path, help="a CSV file: record, labels, age and perhaps patient")
    parser.add_argument("--out", type=Path, required=True, help="gets the folders train/ and test/")
    parser.add_argument("--test-share", type=float, default=0.2, help="held out by patient (default 0.2)")
    arguments = parser.parse_args()
    if not 0 <= arguments.test_share < 1:
        parser.error("--test-share must be at least 0 and below 1")
    try:
        print(json.dumps(prepare(arguments.table, arguments.out, arguments.test_share)))
    except (Fault, csv.Error) as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    except OSError as error:
        print(
            f"error: {error}. Check that path; records are looked up from the table's folder.",
            file=sys.stderr,
        )
        return 2
    return 0


if __name__ == "__main__":
    sys.exit(main())
