"""A site as a submission sees it, and how a prepared part stores its sites."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from public.rules import Admitted

if TYPE_CHECKING:  # workers import this module, and should not wait for the download code
    from runtime.parts import Part
    from runtime.preparing.build import Build


@dataclass(frozen=True)
class Site:
    name: str
    signals: NDArray[np.float16]  # (recordings, leads, samples), millivolts, read-only
    labels: NDArray[np.uint8]  # (recordings, labels)


@dataclass(frozen=True)
class Recording:
    name: str
    subject: str
    labels: NDArray[np.uint8]
    admitted: Admitted


def store_site(build: "Build", site: str, count: int, recordings: Iterable[Recording]) -> None:
    """Each site gets files of its own, so that a hospital can be handed them as they are."""
    protocol = build.protocol
    shape = (count, len(protocol["leads"]), protocol["samples"])
    signals = build.allocate(f"{site}.signals", shape, np.float16)
    labels = np.zeros((count, len(protocol["labels"])), np.uint8)
    names, subjects, changes = [], [], Counter[str]()
    for row, recording in zip(build.progress(range(count)), recordings, strict=True):
        signals[row], labels[row] = recording.admitted.signal, recording.labels
        names.append(recording.name)
        subjects.append(recording.subject)
        changes.update(recording.admitted.changes)
    build.save(f"{site}.labels", labels)
    build.info.setdefault("sites", {})[site] = {"records": names, "subjects": subjects}
    build.counts["records"] = build.counts.get("records", 0) + count
    build.counts["subjects"] = build.counts.get("subjects", 0) + len(set(subjects))
    build.counts.setdefault("sites", {})[site] = {"records": count, **dict(sorted(changes.items()))}


def read_sites(part: "Part") -> list[Site]:
    """In the order of their names, which is also the order of a round's updates."""
    return [
        Site(name, part.load(f"{name}.signals"), part.load(f"{name}.labels"))
        for name in sorted(part.info["sites"])
    ]
