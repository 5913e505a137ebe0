from functools import partial

import numpy as np

from runtime.preparing.build import Build
from runtime.reading.records import read_annotations, read_signals


def recorded(build: Build) -> None:
    fetch, block = partial(build.fetch, "mitdb"), build.protocol["block"]
    for name in (record["name"] for record in build.records):
        _, signal, notes = (signals := read_signals(fetch, name, leads=["MLII"])).filled()
        rhythms = read_annotations(fetch, signals).rhythm_at(np.arange(block - 1, len(signal), block))
        build.save(f"{name}.signal", signal[: len(rhythms) * block, 0])
        build.save(f"{name}.labels", np.isin(rhythms, build.protocol["rhythms"]))
        build.note(name, notes)


def synthetic(build: Build) -> None:
    for name in (record["name"] for record in build.records):
        build.save(f"{name}.signal", np.random.default_rng(list(name.encode())).normal(size=30 * 720))
        build.save(f"{name}.labels", np.arange(30) >= 20)
