"""Builders' tools: read an annotated WFDB record, and store records in a part."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from kits.beats.record import Record, scored_only
from runtime.build import Build


def read_wfdb(stem: Path, protocol: dict[str, Any]) -> Record:
    """Every annotated beat of a record, with the protocol's first lead moved to the front."""
    import wfdb  # slow to import, and synthetic cohorts do without it

    stored = wfdb.rdrecord(str(stem), physical=False, return_res=16)
    order = sorted(range(stored.n_sig), key=lambda lead: stored.sig_name[lead] != protocol["first_lead"])
    signal = np.empty((stored.sig_len, stored.n_sig), np.float32)
    for column, lead in enumerate(order):
        signal[:, column] = (stored.d_signal[:, lead] - float(stored.baseline[lead])) / stored.adc_gain[lead]
    annotations = wfdb.rdann(str(stem), "atr")
    class_of = {symbol: name for name, symbols in protocol["classes"].items() for symbol in symbols}
    is_beat = np.array([symbol in class_of for symbol in annotations.symbol], bool)
    labels = np.array([class_of[symbol] for symbol in annotations.symbol if symbol in class_of], str)
    leads = tuple(stored.sig_name[lead] for lead in order)
    return Record(
        stem.name, int(stored.fs), leads, signal, annotations.sample[is_beat].astype(np.int64), labels
    )


def fetch_wfdb(build: Build, name: str) -> Record:
    """A record of the part's source, with its three files verified."""
    header, *_ = (build.fetch(build.sources[0], f"{name}.{kind}") for kind in ("hea", "dat", "atr"))
    return read_wfdb(header.with_suffix(""), build.protocol)


def store(build: Build, records: Iterable[Record]) -> None:
    classes = list(build.protocol["classes"])
    beats: Counter[str] = Counter()
    build.info["records"] = []
    for record in records:
        assert record.labels is not None
        build.save(f"{record.name}.signal", record.signal)
        build.save(f"{record.name}.beats", record.beats)
        build.save(f"{record.name}.labels", np.array([*map(classes.index, record.labels.tolist())], np.uint8))
        build.info["records"].append({"name": record.name, "fs": record.fs, "leads": record.leads})
        window = [edge * record.fs / build.protocol["fs"] for edge in build.protocol["window"]]
        scored = scored_only(record, {"window": window}).labels
        assert scored is not None
        beats.update(scored.tolist())
    build.counts = {"records": len(build.info["records"]), "beats": {name: beats[name] for name in classes}}
