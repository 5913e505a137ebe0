"""The builders. A part holds each record's integers as `<record>.signal`, and what it is in `info`."""

from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from runtime.faults import Fault
from runtime.preparing.build import Build
from runtime.preparing.signals import made_up
from runtime.reading.records import read_signals
from runtime.reading.signals import Lead
from runtime.sources.fetch import DOWNLOADS_AT_ONCE
from runtime.sources.parallel import in_order
from runtime.subjects import count_subjects, distinct_subjects

Read = tuple[NDArray[Any], float, float]  # samples, their rate, and the microvolts in one unit


def _store(build: Build, records: Iterable[Read]) -> None:
    kinds, described = build.protocol["kinds"], []
    for record, subject, (samples, fs, microvolts) in zip(
        build.records, distinct_subjects(build.records), records, strict=True
    ):
        of = next((kind["of"] for kind in kinds.values() if kind["leads"] == samples.shape[1]), None)
        needed = round(fs * sum(kind["seconds"] for kind in kinds.values() if kind["of"] == of))
        if of == "holter":
            needed *= len(build.protocol["levels"])
        if not of or len(samples) < needed or np.abs(samples + 0.5).max() > 2**15:
            raise Fault(
                f"The record {record['name']} has other leads, less time or more bits than the protocol's."
            )
        build.save(
            f"{build.short_name(record)}.signal", samples[: None if of == "holter" else needed].astype("<i2")
        )
        about = {
            "name": build.short_name(record),
            "subject": subject,
            "of": of,
            "fs": fs,
            "microvolts": microvolts,
        }
        described.append(about | {"source": record.get("source", "")})
    build.info["records"] = described
    build.counts = {"records": len(described), "subjects": count_subjects(build.records)}
    build.counts |= {of: sum(each["of"] == of for each in described) for of in ("holter", "resting")}


def _unit(lead: Lead) -> float:
    """In microvolts, as its header gives it."""
    return round(1000 * float(np.ptp(lead.millivolts) / np.ptp(lead.samples)), 6)


def _read(build: Build, record: dict[str, str]) -> Read:
    source = build.source_of(record)

    def fetch(file: str) -> Path:
        # Some sources' files differ between releases. The part's own digest covers their samples.
        return (build.fetch_unpinned if source in build.options["by_content"] else build.fetch)(source, file)

    signals = read_signals(fetch, record["name"])
    samples = np.column_stack([lead.samples for lead in signals.leads])
    # Where two leads differ in gain, the coarser unit serves both, so that no bound is looser than stated.
    return samples, signals.fs, build.options["microvolts"].get(source) or max(map(_unit, signals.leads))


def recorded(build: Build) -> None:
    _store(build, in_order(partial(_read, build), build.progress(build.records), DOWNLOADS_AT_ONCE))


def _made_up(record: dict[str, str]) -> Read:
    seconds, fs, leads, microvolts = (
        (720, 128, 2, 5) if record["name"].startswith("holter") else (10, 500, 12, 1)
    )
    return np.rint(made_up(record["name"], seconds, fs, leads) * 1000 / microvolts), fs, microvolts


def synthetic(build: Build) -> None:
    _store(build, map(_made_up, build.records))
