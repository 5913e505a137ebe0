"""`python -m runtime.audit.overlap DATA KITS ONE:OTHER...`: print as JSON what two parts have in common."""

import functools
import hashlib
import importlib.util
import json
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from runtime.audit.rhythms import Trace, comparable, find_beats, same_recordings
from runtime.local.folds import owners
from runtime.parts import Part
from runtime.settings import Settings, load_settings, resolve

FEWEST_VALUES = 8  # a lead with no more is flat, or a recorder's own test pulse


def by_convention(part: Part, records: list[dict[str, str]], fs: float | None) -> Iterator[Trace]:
    """From `<record>.beats` in samples, `<record>.signal`, or `signals` with a row for each record."""
    arrays = {(at, name.rpartition(".")[2]): name for name, at in owners(part, records).items()}
    stored = part.info.get("records")
    own = stored if isinstance(stored, list) and len(stored) == len(records) else [{}] * len(records)
    rows = part.load("signals") if "signals" in part.arrays else np.empty(0)
    for at, (record, about) in enumerate(zip(records, own, strict=True)):
        rate = (about.get("fs") if isinstance(about, dict) else None) or part.info.get("fs", fs)
        if not isinstance(rate, int | float):
            continue
        # Opened only when it is needed, since each mapped array holds a file open.
        signal = functools.partial(part.load, arrays[at, "signal"]) if (at, "signal") in arrays else None
        if (at, "beats") in arrays and (beats := part.load(arrays[at, "beats"])).ndim == 1:
            yield Trace(record["name"], rate, np.unique(beats) / rate, signal)
        elif signal:
            yield Trace(record["name"], rate, find_beats(signal(), rate), signal)
        elif rows.ndim > 1 and len(rows) == len(records):
            yield Trace.of(record["name"], rate, rows[at])


def _traces(settings: Settings, data: Path, kits: list[str], name: str) -> list[Trace]:
    spec = settings.parts[name]
    part = Part(data / spec.folder)
    for package in ("audit", *(f"kits.{kit}.audit" for kit in kits)):
        module = f"{package}.traces"
        brings_its_own = importlib.util.find_spec(package) and importlib.util.find_spec(module)
        if brings_its_own and (found := resolve(f"{module}:traces")(part)):
            return list(found)
    return list(by_convention(part, spec.records, settings.protocol.get("fs")))


def _fingerprints(traces: list[Trace]) -> Iterator[tuple[bytes, str, float]]:
    """Of each lead that is not flat, with its recording's name and seconds. Equal samples need no beats."""
    for trace in traces:
        signal = trace.signal() if trace.signal else np.empty((0, 0))
        for lead in (signal if signal.ndim > 1 else signal[:, None]).T:
            if len(np.unique(lead[:: 1 + len(lead) // 10_000])) > FEWEST_VALUES:
                yield (
                    hashlib.sha256(np.ascontiguousarray(lead).data).digest(),
                    trace.name,
                    len(lead) / trace.fs,
                )


def main(data: str, kits: str, *pairs: str) -> None:
    settings, sides = load_settings(), [pair.split(":") for pair in pairs]
    names = sorted({name for pair in sides for name in pair})
    traces = {name: _traces(settings, Path(data), kits.split(), name) for name in names}
    found, prints = [], {name: list(_fingerprints(own)) for name, own in traces.items()}
    for one, other in sides:
        named = {digest: name for digest, name, _ in prints[one]}
        same = {(named[digest], name): seconds for digest, name, seconds in prints[other] if digest in named}
        same |= same_recordings(traces[one], traces[other])
        if settings.parts[one].sources == settings.parts[other].sources:
            of_subject: dict[str | None, list[str]] = {}
            for trace in traces[one]:
                of_subject.setdefault(trace.subject, []).append(trace.name)
            people = (trace for trace in traces[other] if trace.subject)
            same = {(name, t.name): 0.0 for t in people for name in of_subject.get(t.subject, [])} | same
        found += [{"parts": [one, other], "records": pair, "seconds": s} for pair, s in sorted(same.items())]
    compared = {
        name: [len(comparable(own)), len(own) or len(settings.parts[name].records)]
        for name, own in traces.items()
    }
    print(json.dumps({"compared": compared, "found": found}))


if __name__ == "__main__":
    main(*sys.argv[1:])
