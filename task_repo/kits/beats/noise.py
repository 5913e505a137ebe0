"""Builders of the noise that `conditions` adds. The option `half`, 0 or 1, says which half a part holds."""

import hashlib

import numpy as np

from runtime.build import Build
from runtime.noise import build_noise as recorded
from runtime.noise import chosen_half

__all__ = ["recorded", "synthetic"]

SYNTHETIC_SECONDS = 120


def synthetic(build: Build) -> None:
    """Made-up noise, each record smoothed over another span, for a task that downloads nothing."""
    fs = build.info["fs"] = build.protocol["fs"]
    for number, record in enumerate(build.records):
        random = np.random.default_rng(list(hashlib.sha256(record["name"].encode()).digest()))
        span = 1 + fs // 10 ** (number + 1)
        sums = random.normal(size=(SYNTHETIC_SECONDS * fs + span, 2)).cumsum(0)
        build.save(record["name"], chosen_half(build, (sums[span:] - sums[:-span]).astype(np.float32)))
    build.counts = {"records": len(build.records)}
