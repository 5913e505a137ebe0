"""Builders' tools: read an annotated WFDB record, and store records in a part."""

from collections import Counter
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, cast

import numpy as np

from kits.beats.record import Record, scored_only
from runtime.build import Build
from runtime.faults import Fault
from runtime.progress import say
from runtime.tables import count_subjects
from runtime.wfdb_records import Fetch, in_folder, read_annotations, read_signals


def _read(fetch: Fetch, path: str, name: str, protocol: dict[str, Any]) -> tuple[Record, Counter[str]]:
    signals = read_signals(fetch, path)
    leads, signal, notes = signals.filled(protocol["first_lead"])
    annotations = read_annotations(fetch, signals, protocol.get("annotator", "atr"))
    class_of = {symbol: name for name, symbols in protocol["classes"].items() for symbol in symbols}
    symbols = annotations.symbols.tolist()
    beats = annotations.positions[np.array([symbol in class_of for symbol in symbols], bool)]
    labels = np.array([class_of[symbol] for symbol in symbols if symbol in class_of], str)
    notes["beats_outside_the_record"] = int(np.count_nonzero((beats < 0) | (beats >= len(signal))))
    # Only until `read_records` has resampled it can a record's rate be a fraction.
    return Record(name, cast(int, signals.fs), leads, signal, beats, labels), +notes


def read_wfdb(stem: Path, protocol: dict[str, Any]) -> Record:
    """Every annotated beat of a record, with the protocol's first lead moved to the front."""
    record, notes = _read(in_folder(stem.parent), stem.name, stem.name, protocol)
    for kind, count in notes.items():
        say(f"  {stem}: {kind.replace('_', ' ')}: {count}")
    return record


def fetch_wfdb(build: Build, name: str) -> Record:
    """A record of the part's source, with its files verified.

    The annotations' extension is `annotator` in the part's options or in the protocol, or else `atr`.
    """
    protocol = build.protocol | {key: build.options[key] for key in build.options.keys() & {"annotator"}}
    record, notes = _read(partial(build.fetch, build.sources[0]), name, build.short_name(name), protocol)
    build.note(name, notes)
    return record


def fetch_records(build: Build) -> Iterator[Record]:
    """`fetch_wfdb` of each of the part's records, a few at a time."""
    return build.read_each(lambda record: fetch_wfdb(build, record["name"]), build.records)


def store(build: Build, records: Iterable[Record]) -> None:
    """Store labelled records in the part, taking one at a time."""
    classes = list(build.protocol["classes"])
    if unknown := [name for name in build.protocol.get("scored", []) if name not in classes]:
        raise Fault(
            f"task.yaml: protocol.scored has {unknown[0]!r}, which protocol.classes lacks. "
            f"Add that class, or score only some of {', '.join(classes)}."
        )
    beats: Counter[str] = Counter()
    stored: dict[str, dict[str, Any]] = {}
    for record in records:
        assert record.labels is not None
        if record.name in stored:
            raise Fault(f"Two records of the part {build.name} are called {record.name}. Rename one.")
        build.save(f"{record.name}.signal", record.signal)
        build.save(f"{record.name}.beats", record.beats)
        build.save(f"{record.name}.labels", np.array([*map(classes.index, record.labels.tolist())], np.uint8))
        leads = [lead or None for lead in record.leads]  # pins hash a lead without a name as null
        stored[record.name] = {"name": record.name, "fs": record.fs, "leads": leads}
        window = [edge * record.fs / build.protocol["fs"] for edge in build.protocol["window"]]
        scored = scored_only(record, {"window": window}).labels
        assert scored is not None
        beats.update(scored.tolist())
    build.info["records"] = list(stored.values())
    build.counts = {
        "records": len(stored),
        "subjects": count_subjects(build.records) or len(stored),
        "beats": {name: beats[name] for name in classes},
    }
