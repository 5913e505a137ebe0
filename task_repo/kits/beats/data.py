"""Builders' tools: read an annotated WFDB record, and store records in a part."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from typing import Any, cast

import numpy as np

from kits.beats.keys import Protocol
from kits.beats.record import Record, scored_only
from runtime.faults import Fault
from runtime.preparing.build import Build
from runtime.reading.records import read_annotations, read_signals
from runtime.reading.signals import Fetch
from runtime.subjects import count_subjects


def _read(fetch: Fetch, path: str, name: str, protocol: dict[str, Any]) -> tuple[Record, Counter[str]]:
    signals, keys = read_signals(fetch, path), Protocol.of(protocol)
    leads, signal, notes = signals.filled(keys.first_lead)
    annotations = read_annotations(fetch, signals, keys.annotator)
    class_of = {symbol: name for name, symbols in keys.classes.items() for symbol in symbols}
    symbols = annotations.symbols.tolist()
    beats = annotations.positions[np.array([symbol in class_of for symbol in symbols], bool)]
    labels = np.array([class_of[symbol] for symbol in symbols if symbol in class_of], str)
    notes["beats_outside_the_record"] = int(np.count_nonzero((beats < 0) | (beats >= len(signal))))
    # Only until `read_records` has resampled it can a record's rate be a fraction.
    return Record(name, cast(int, signals.fs), leads, signal, beats, labels), +notes


def fetch_wfdb(build: Build, name: str | Mapping[str, str]) -> Record:
    """One of the part's records, or the one of that name, from its source and with its files verified.

    The annotations' extension is `annotator` in the part's options or in the protocol, or else `atr`.
    """
    protocol = build.protocol | {key: build.options[key] for key in build.options.keys() & {"annotator"}}
    listed = (
        name
        if not isinstance(name, str)
        else next((r for r in build.records if r["name"] == name), {"name": name})
    )
    fetch = partial(build.fetch, build.source_of(listed))
    record, notes = _read(fetch, listed["name"], build.short_name(listed), protocol)
    build.note(listed["name"], notes)
    return record


def fetch_records(build: Build) -> Iterator[Record]:
    """Each of the part's records with its beats, from its source and with its files verified."""
    return build.read_each(partial(fetch_wfdb, build), build.records)


def store(build: Build, records: Iterable[Record]) -> None:
    """Store labelled records in the part, taking one at a time."""
    try:
        keys = Protocol.of(build.protocol)
    except ValueError as error:
        raise Fault(f"task.yaml: {error}") from error
    classes = list(keys.classes)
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
        window = [edge * record.fs / keys.fs for edge in keys.window]
        scored = scored_only(record, {"window": window}).labels
        assert scored is not None
        beats.update(scored.tolist())
    if not beats.total():
        raise Fault(
            f"The part {build.name} holds no beat. Check that protocol.classes has its annotations' symbols, "
            "that `annotator` names the right files, and that protocol.window fits into a record."
        )
    if absent := [name for name in keys.scored if not beats[name]]:
        build.warn(
            f"it has no beat of the class {', '.join(absent)}, so no cohort can score that class on it."
        )
    build.info["records"] = list(stored.values())
    build.counts = {
        "records": len(stored),
        "subjects": count_subjects(build.records) or len(stored),
        "beats": {name: beats[name] for name in classes},
    }
