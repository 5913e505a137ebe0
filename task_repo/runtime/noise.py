"""The builder of parts that hold recorded noise."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from runtime.build import Build
from runtime.faults import Fault
from runtime.wfdb_records import read_signals


def chosen_half(build: Build, samples: NDArray[Any]) -> NDArray[Any]:
    """With the part's option `half`, 0 or 1, only that half: the agent and `final` then share no noise."""
    size = len(samples) // 2
    return samples[size * build.options["half"] :][:size] if "half" in build.options else samples


def build_noise(build: Build) -> None:
    """Store WFDB records that hold only noise, all of one length and rate."""
    shapes = set()
    for name in (record["name"] for record in build.records):
        signals = read_signals(partial(build.fetch, build.sources[0]), name)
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
        build.save(build.short_name(name), narrow if np.array_equal(narrow, samples) else samples)
        build.note(name, signals.notes)
        build.info["fs"] = signals.fs
    build.counts = {"records": len(build.records)}
