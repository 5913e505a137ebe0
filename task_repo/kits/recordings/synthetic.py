"""Made-up patients, for a first run and for tests. No score on them means anything."""

import hashlib
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kits.recordings.recording import Recording, as_target
from kits.recordings.targets import Targets

SECONDS = 10
FS = 100
LEADS = ("I", "II")


def _wave(since_beats: NDArray[Any], centre: float, width: float) -> NDArray[Any]:
    return np.asarray(np.exp(-0.5 * ((since_beats - centre) / width) ** 2).sum(1))


def make_recordings(subject: str, protocol: Mapping[str, Any]) -> Iterator[Recording]:
    """Each target shows clearly in the height of one lead's T wave, and faintly in the size of the signal."""
    random = np.random.default_rng(list(hashlib.sha256(subject.encode()).digest()))
    targets = Targets.of(protocol)
    fs, leads = targets.keys.fs or FS, tuple(targets.keys.leads or LEADS)
    traits = random.normal(size=len(targets.columns))
    target = np.round(60 + 15 * traits) if targets.kind == "regression" else traits > 0
    by_lead = np.resize(traits, len(leads))
    qrs = np.exp(0.15 * by_lead + random.normal(0, 0.15, len(leads)))
    t_wave = 0.3 + 0.1 * by_lead + random.normal(0, 0.03, len(leads))
    for visit in (1, 2):
        beats = np.cumsum(random.normal(random.uniform(0.7, 1.1), 0.04, 2 * SECONDS)) - 0.5
        since = np.arange(round(SECONDS * fs))[:, None] / fs - beats[beats < SECONDS + 0.5]
        signal = np.outer(_wave(since, 0, 0.015), qrs) + np.outer(_wave(since, 0.25, 0.05), t_wave)
        signal += 0.1 * _wave(since, -0.16, 0.02)[:, None] + random.normal(0, 0.02, signal.shape)
        name = f"{subject}-{visit}"
        yield Recording(name, fs, leads, signal.astype(np.float32), as_target(target.reshape(targets.shape)))
