"""Builders of the noise that `conditions` adds. The option `half`, 0 or 1, says which half a part holds."""

import hashlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

from runtime.build import Build

SYNTHETIC_SECONDS = 120


def _store_half(build: Build, name: str, samples: NDArray[Any], fs: int) -> None:
    size = len(samples) // 2
    build.save(name, samples[size * build.options["half"] :][:size])
    build.info["fs"] = fs
    build.counts = {"records": len(build.records)}


def recorded(build: Build) -> None:
    """WFDB records that hold only noise, all of one length and rate."""
    import wfdb

    for record in build.records:
        header, _ = (build.fetch(build.sources[0], f"{record['name']}.{kind}") for kind in ("hea", "dat"))
        stored = wfdb.rdrecord(str(header.with_suffix("")), physical=False, return_res=16)
        _store_half(build, record["name"], stored.d_signal, int(stored.fs))


def synthetic(build: Build) -> None:
    """Made-up noise, each record smoothed over another span, for a task that downloads nothing."""
    fs = build.protocol["fs"]
    for number, record in enumerate(build.records):
        random = np.random.default_rng(list(hashlib.sha256(record["name"].encode()).digest()))
        sums, span = random.normal(size=(SYNTHETIC_SECONDS * fs, 2)).cumsum(0), 1 + fs // 10 ** (number + 1)
        _store_half(build, record["name"], (sums[span:] - sums[:-span]).astype(np.float32), fs)
