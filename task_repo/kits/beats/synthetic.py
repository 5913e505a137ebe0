"""Made-up patients, for a first run and for tests. No score on them means anything."""

import hashlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kits.beats.keys import Protocol
from kits.beats.record import Record

BEATS = 160
# For each class: its share of beats, its interval against the patient's usual one, how ventricular it is.
_KINDS = {"N": (0.7, 1.0, 0.0), "S": (0.11, 0.72, 0.0), "V": (0.13, 0.7, 1.0), "F": (0.06, 0.95, 0.5)}


def _wave(time: NDArray[Any], centre: float, width: float) -> NDArray[Any]:
    wave: NDArray[Any] = np.exp(-0.5 * ((time - centre) / width) ** 2)
    return wave


def make_record(name: str, protocol: dict[str, Any]) -> Record:
    """Patients differ in rate and shape, so judging a beat against its own record pays, as in life."""
    random = np.random.default_rng(list(hashlib.sha256(name.encode()).digest()))
    fs, kinds = protocol["fs"], [kind for kind in _KINDS if kind in protocol["scored"]]
    shares = np.array([_KINDS[kind][0] for kind in kinds])
    labels = random.choice(kinds, BEATS, p=shares / shares.sum())
    intervals = np.array([_KINDS[label][1] for label in labels]) * random.normal(1, 0.04, BEATS)
    beats = np.rint(np.cumsum(intervals * random.uniform(0.6, 1.25)) * fs).astype(np.int64) + fs
    time = np.arange(-fs // 4, fs // 2) / fs
    atrial = 0.15 * _wave(time, -0.16, 0.02)
    normal = random.uniform(0.5, 1.6) * _wave(time, 0, random.uniform(0.009, 0.022))
    normal += random.uniform(-0.1, 0.4) * _wave(time, 0.25, 0.05)
    ventricular = random.uniform(0.9, 1.8) * _wave(time, 0.01, 0.04) - 0.4 * _wave(time, 0.27, 0.06)
    signal = random.normal(0, 0.03, (beats[-1] + fs, 2))
    for position, label in zip(beats, labels, strict=True):
        mix = _KINDS[label][2]
        beat = (1 - mix) * (normal + (-atrial if label == "S" else atrial)) + mix * ventricular
        start = position + -fs // 4
        signal[start : start + len(time)] += np.outer(beat, [1, 0.5 - 1.2 * mix])
    return Record(
        name, fs, (Protocol.of(protocol).first_lead or "II", "V1"), signal.astype(np.float32), beats, labels
    )
