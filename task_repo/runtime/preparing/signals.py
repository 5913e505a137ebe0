"""The builders of parts that hold signals without labels, as `<record>.signal`, with their rate as `fs`."""

import hashlib
from functools import partial

import numpy as np
from numpy.typing import NDArray

from runtime.faults import Fault
from runtime.preparing.build import Build
from runtime.reading.records import read_signals
from runtime.subjects import count_subjects

SYNTHETIC_SECONDS, SYNTHETIC_FS = 20, 360
_WAVES = ((-0.16, 0.02, 0.12), (0, 0.012, 1), (0.03, 0.012, -0.25), (0.25, 0.05, 0.3))  # time, width, height


def recorded(build: Build) -> None:
    """A builder of the listed records in millivolts, as (samples, leads). All must have one rate.

    The option `seconds` keeps only the start of each.
    """
    for record in build.progress(build.records):
        signals = read_signals(partial(build.fetch, build.source_of(record)), record["name"])
        _, signal, notes = signals.filled()
        if build.info.setdefault("fs", signals.fs) != signals.fs:
            raise Fault(f"The record {record['name']} has another rate than those before it. Leave it out.")
        end = round(build.options["seconds"] * signals.fs) if "seconds" in build.options else None
        build.save(f"{build.short_name(record)}.signal", signal[:end])
        build.note(record["name"], notes)
    build.counts = {"records": len(build.records), "subjects": count_subjects(build.records)}


def made_up(name: str, seconds: float, fs: float, leads: int) -> NDArray[np.float32]:
    """An ECG of sorts in millivolts, which follows from its name. No score on it means anything."""
    random = np.random.default_rng(list(hashlib.sha256(name.encode()).digest()))
    time = np.arange(round(seconds * fs)) / fs
    beats = np.cumsum(random.normal(random.uniform(0.6, 1.1), 0.04, round(2 * seconds) + 4)) - 1
    since = time - beats[np.searchsorted(beats, time + 0.25) - 1]
    waves = np.stack([height * np.exp(-0.5 * ((since - at) / width) ** 2) for at, width, height in _WAVES], 1)
    signal = waves @ random.uniform(0.4, 1.4, (len(_WAVES), leads)) + random.normal(
        0, 0.01, (len(time), leads)
    )
    return np.asarray(signal, np.float32)


def synthetic(build: Build) -> None:
    """A builder of a made-up record with two leads for each name that the part lists."""
    fs = build.info["fs"] = build.protocol.get("fs", SYNTHETIC_FS)
    for record in build.records:
        build.save(f"{build.short_name(record)}.signal", made_up(record["name"], SYNTHETIC_SECONDS, fs, 2))
    build.counts = {"records": len(build.records), "subjects": count_subjects(build.records)}
