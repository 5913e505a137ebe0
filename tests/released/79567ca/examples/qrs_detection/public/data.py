from functools import partial

import numpy as np

from runtime.preparing.build import Build
from runtime.reading.records import read_annotations, read_signals


def recorded(build: Build) -> None:
    fetch = partial(build.fetch, "mitdb")
    for name in (record["name"] for record in build.records):
        signals = read_signals(fetch, name)
        _, signal, notes = signals.filled("MLII")
        marks, end = read_annotations(fetch, signals), int(build.protocol["seconds"] * signals.fs)
        is_beat = np.isin(marks.symbols, list(build.protocol["symbols"])) & (marks.positions < end)
        build.save(f"{name}.signal", signal[:end, 0])
        build.save(f"{name}.beats", marks.positions[is_beat])
        build.note(name, notes)
        build.info["fs"] = signals.fs


def synthetic(build: Build) -> None:
    build.info["fs"] = 360
    for name in (record["name"] for record in build.records):
        random = np.random.default_rng(list(name.encode()))
        beats = random.integers(200, 400, 40).cumsum()
        spikes = np.exp(-(((np.arange(beats[-1] + 200)[:, None] - beats) / 6) ** 2)).sum(1)
        build.save(f"{name}.signal", (spikes + random.normal(0, 0.05, len(spikes))).astype(np.float32))
        build.save(f"{name}.beats", beats)
