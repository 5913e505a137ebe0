"""The builders of parts that hold noise. The option `half`, 0 or 1, says which half a part holds."""

import hashlib
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from runtime.faults import Fault
from runtime.preparing.build import Build
from runtime.reading.records import read_signals

SYNTHETIC_SECONDS, SYNTHETIC_FS = 120, 360


def chosen_half(build: Build, samples: NDArray[Any]) -> NDArray[Any]:
    """With the part's option `half`, 0 or 1, only that half: the agent and `final` then share no noise."""
    size = len(samples) // 2
    return samples[size * build.options["half"] :][:size] if "half" in build.options else samples


def build_noise(build: Build) -> None:
    """Store WFDB records that hold only noise, all of one length and rate."""
    shapes = set()
    for record in build.records:
        signals = read_signals(partial(build.fetch, build.source_of(record)), name := record["name"])
        shapes |= {(signals.fs, len(signals.leads), len(lead.samples)) for lead in signals.leads}
        if (
            len(shapes) > 1
            or signals.fs % 1
            or any(np.isnan(lead.millivolts).any() for lead in signals.leads)
        ):
            raise Fault(
                f"The noise record {name} must have no missing sample, a whole number as its rate, and the "
                "same rate, length and number of leads as the others. Choose other records."
            )
        samples = chosen_half(build, np.column_stack([lead.samples for lead in signals.leads]))
        narrow = samples.astype(np.int16)
        build.save(build.short_name(record), narrow if np.array_equal(narrow, samples) else samples)
        build.note(name, signals.notes)
        build.info["fs"] = signals.fs
    build.counts = {"records": len(build.records)}


def synthetic_noise(build: Build) -> None:
    """Made-up noise, each record smoothed over another span, for a task that downloads nothing."""
    fs = build.info["fs"] = round(build.protocol.get("fs", SYNTHETIC_FS))
    for number, record in enumerate(build.records):
        random = np.random.default_rng(list(hashlib.sha256(record["name"].encode()).digest()))
        span = 1 + fs // 10 ** (number + 1)
        sums = random.normal(size=(SYNTHETIC_SECONDS * fs + span, 2)).cumsum(0)
        build.save(record["name"], chosen_half(build, (sums[span:] - sums[:-span]).astype(np.float32)))
    build.counts = {"records": len(build.records)}
