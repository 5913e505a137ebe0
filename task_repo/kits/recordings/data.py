"""The builders that a `recordings` task names: from records and a table of targets, or made up."""

from collections import Counter
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kits.recordings.keys import PartOptions
from kits.recordings.listing import Listed, listing
from kits.recordings.recording import Recording, as_target
from kits.recordings.synthetic import make_recordings
from kits.recordings.targets import Targets
from runtime.faults import Fault
from runtime.preparing.build import Build
from runtime.reading.edf_records import is_edf
from runtime.reading.records import read_signals
from runtime.sources.fetch import DOWNLOADS_AT_ONCE
from runtime.sources.mirrors import configured_mirror, is_remote
from runtime.sources.parallel import in_order
from runtime.subjects import subject_key

BLOCK_BYTES = 32 << 20  # signals are stored in blocks, and only the one that is being filled is in memory


def _read(build: Build, targets: Targets, row: Listed) -> tuple[Recording, str]:
    def fetch(file: str) -> Path:
        # Headers often hold age, sex and diagnosis, and a hash would confirm a guess at them.
        return (build.fetch_unpinned if file.endswith(".hea") else build.fetch)(row.source, file)

    signals = read_signals(fetch, row.name, leads=(wanted := targets.keys.leads))
    leads, signal, notes = signals.filled()
    prefix = f"{row.source}/" * (len(build.sources) > 1)  # names and ids are unique only within a source
    build.note(prefix + row.name, notes)
    if wanted and len(leads) < len(wanted):
        raise Fault(
            f"The record {row.name} has samples only in {', '.join(leads)}. "
            "Leave it out, or change protocol.leads."
        )
    leads = tuple(wanted or leads)
    target = as_target(np.reshape(row.target, targets.shape))
    return Recording(prefix + row.name, signals.fs, leads, signal, target), prefix + subject_key(row.subject)


def recorded(build: Build) -> None:
    """A builder of WFDB or EDF records, with their targets from `protocol.table` or the part's own CSV file.

    The part holds the records that it lists. If it lists none, it holds the table's subjects that fall into
    its option `share`, such as [0, 0.6]. A record whose target is unknown is left out and counted.
    """
    rows = list(listing(build))
    if is_remote(configured_mirror()):  # no pin lists the headers, so nothing has fetched them ahead
        headers = [(row.source, f"{row.name}.hea") for row in rows if not is_edf(row.name)]
        for _ in in_order(
            lambda file: build.fetch_unpinned(*file), build.progress(headers), DOWNLOADS_AT_ONCE
        ):
            pass
    store(build, build.read_each(partial(_read, build, Targets.of(build.protocol)), rows))


def synthetic(build: Build) -> None:
    """A builder of made-up patients with two recordings each. The option `subjects` says how many."""
    subjects = [record["name"] for record in build.records] or [
        f"{build.name}-{number}" for number in range(build.options.get("subjects", PartOptions.subjects))
    ]
    store(build, ((each, name) for name in subjects for each in make_recordings(name, build.protocol)))


def _warn_of_one_sided_labels(build: Build, targets: Targets, values: NDArray[Any]) -> None:
    for side, value in (("positive", 1), ("negative", 0)):
        has_it = (values.reshape(len(values), -1) == value).any(0)
        if lacking := [name for name, found in zip(targets.columns, has_it, strict=True) if not found]:
            build.warn(
                f"it has no {side} for {', '.join(lacking)}. AUROC leaves such a label out. Check its "
                "spelling, drop it, or give the part more patients."
            )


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
    if targets.kind != "regression":
        _warn_of_one_sided_labels(build, targets, np.array(values))
    build.save(f"signals.{number}", np.concatenate(block))
    build.save("places", np.array(places, np.int64))
    build.save("targets", np.array(values))
    build.store_subjects(names, subjects)
    build.info["layouts"] = list(layouts)
    build.counts = {"records": len(names), "subjects": len(set(subjects))}
