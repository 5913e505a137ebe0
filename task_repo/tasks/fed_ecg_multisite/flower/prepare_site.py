"""Turn a hospital's WFDB recordings into the arrays that its SuperNode reads, by the task's own rules."""

import argparse
import json
import re
import shutil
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
from public.stored import read_stored
from runtime.faults import Fault
from runtime.reading.records import in_folder
from runtime.reading.tables import names_subjects, read_table


@dataclass(frozen=True)
class Entry:
    stem: Path  # the header, without `.hea`
    facts: Facts


def read_entries(table: Path) -> list[Entry]:
    names, entries = label_names(PROTOCOL), dict[Path, Entry]()
    # Only notes and patients' names are likely to be in another encoding, and they stay apart when escaped.
    rows = read_table(table, "record", ["labels", "age"], subject="patient", errors="backslashreplace")
    for row in rows:
        record, place = row.cells["record"], f"{table}, line {row.line}"
        given = set(re.findall(r"[^\s;,]+", row.cells["labels"].upper()))
        if unknown := sorted(given - set(names)):
            raise Fault(f"{place}: {unknown[0]} is no label. Use these: {' '.join(names)}.")
        stem = table.parent / record.removesuffix(".hea")
        if stem in entries:
            raise Fault(f"{place}: {record} stands twice. Put its labels in one row.")
        labels = np.array([name in given for name in names], np.uint8)
        entries[stem] = Entry(stem, Facts(row.subject, labels, row.cells["age"].replace(",", ".")))
    if not names_subjects(rows[0]):
        raise Fault(
            f"{table} names no patients, so one could be in both train and test. Add a column `patient`. If "
            "each has only one recording, repeat the records' names there."
        )
    return list(entries.values())


def _read(entry: Entry) -> Admitted:
    check_facts(entry.facts)
    return admit(read_stored(in_folder(entry.stem.parent), entry.stem.name), PROTOCOL)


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
    for entry in read_entries(table):
        try:
            changed.update(_read(entry).changes)
            kept.append(entry)
        except Excluded as error:
            excluded[error.reason] += 1
            print(f"left out {entry.stem.name}: {error}", file=sys.stderr)
    subjects = [entry.facts.subject for entry in kept]
    train, test = by_patient(subjects, [1 - test_share, test_share], "site")
    if not train:
        raise Fault(f"No recording of {table} is left to train on. Check the table and the messages above.")
    sides = {name: rows for name, rows in (("train", train), ("test", test)) if rows}
    unfinished = out / ".unfinished"
    shutil.rmtree(unfinished, ignore_errors=True)
    try:
        for name, rows in sides.items():
            _write(unfinished / name, [kept[row] for row in rows])
        for name in sides:
            (unfinished / name).rename(out / name)
    finally:
        shutil.rmtree(unfinished, ignore_errors=True)
    counts = {"train": len(train), "test": len(test), "subjects": len(set(subjects))}
    return {**counts, "excluded": excluded, "changed": changed}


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
    except Fault as error:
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
