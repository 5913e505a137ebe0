"""The nine groups, and the recordings that each gets from a part."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from runtime.parts import Part

Samples = NDArray[np.int16]  # (samples, leads)
Record = dict[str, Any]  # one of a part's `info["records"]`: name, subject, source, of, fs and microvolts


@dataclass(frozen=True)
class Recording:
    part: Part
    record: Record
    seconds: float
    place: float  # where it starts in its record, in seconds

    @property
    def samples(self) -> Samples:
        start, length = (round(time * self.record["fs"]) for time in (self.place, self.seconds))
        return self.part.load(f"{self.record['name']}.signal")[start : start + length]


@dataclass(frozen=True)
class Group:
    kind: str
    level: str
    bounds: dict[str, float]  # `rms` and `peak`, in microvolts
    block_seconds: float | None  # of a kind that is handed over block by block
    recordings: list[Recording]

    @property
    def name(self) -> str:
        return f"{self.kind}_{self.level}"

    def blocks(self, recording: Recording) -> Iterator[tuple[Samples, dict[str, Any]]]:
        """What `encode` gets, call by call. `decode` gets the same `info`."""
        samples, fs = recording.samples, recording.record["fs"]
        size = round(self.block_seconds * fs) if self.block_seconds else len(samples)
        about = {"fs": fs, "microvolts": recording.record["microvolts"], **self.bounds, "kind": self.kind}
        for start in range(0, len(samples), size):
            block = samples[start : start + size]
            yield block, about | {"shape": block.shape, "start": start}


def _in_secret_order(part: Part, records: list[Record], purpose: str) -> list[Record]:
    return sorted(records, key=lambda record: part.secret(f"{purpose} {record['name']}"))


def _places(part: Part, record: Record, protocol: dict[str, Any], level: int) -> dict[str, float]:
    """Each level has a third of a Holter to itself, and in there its kinds follow one another."""
    lengths = {name: kind["seconds"] for name, kind in protocol["kinds"].items() if kind["of"] == "holter"}
    levels, secret = len(protocol["levels"]), part.secret(record["name"])
    third = len(part.load(f"{record['name']}.signal")) // record["fs"] // levels
    start = (level + secret) % levels * third + secret // levels % (third - sum(lengths.values()) + 1)
    return dict(zip(lengths, itertools.accumulate(lengths.values(), initial=start), strict=False))


def groups_of(part: Part, protocol: dict[str, Any], records: list[Record] | None = None) -> list[Group]:
    """Of all the part's records, or of these. No stretch of signal is in two groups."""
    records, levels, groups = part.info["records"] if records is None else records, protocol["levels"], []
    holters, resting = ([each for each in records if each["of"] == of] for of in ("holter", "resting"))
    resting = sorted(_in_secret_order(part, resting, "level"), key=lambda record: record["source"])
    for number, (level, bounds) in enumerate(levels.items()):
        places = {record["name"]: _places(part, record, protocol, number) for record in holters}
        for name, kind in protocol["kinds"].items():
            own = holters if kind["of"] == "holter" else resting[number :: len(levels)]
            recordings = [
                Recording(part, record, kind["seconds"], places.get(record["name"], {}).get(name, 0))
                for record in _in_secret_order(part, own, f"{name} {level}")
            ]
            groups.append(Group(name, level, bounds, kind.get("block_seconds"), recordings))
    return groups
