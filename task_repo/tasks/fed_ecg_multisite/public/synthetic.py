"""Made-up 12-lead recordings whose labels show in the signal, at four hospitals that see different cases."""

import zlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

from public.labels import label_names
from public.rules import Admitted
from public.sites import Recording, store_site
from runtime.preparing.build import Build

Floats = NDArray[np.float64]

RHYTHMS = {"sinus": (65, 90), "SBRAD": (42, 56), "STACH": (105, 140), "AFIB": (75, 130)}  # beats a minute
FINDINGS = ("PVC", "1AVB", "LBBB", "RBBB", "LVH", "IMI")
# The chance of each rhythm, then of each finding.
SITES = {
    "east": ((0.7, 0.1, 0.1, 0.1), (0.05, 0.05, 0.1, 0.05, 0.2, 0.25)),
    "north": ((0.1, 0.5, 0.2, 0.2), (0.0, 0.1, 0.05, 0.1, 0.05, 0.0)),
    "south": ((0.6, 0.0, 0.0, 0.4), (0.3, 0.2, 0.1, 0.3, 0.0, 0.0)),
    "west": ((0.3, 0.3, 0.4, 0.0), (0.05, 0.1, 0.15, 0.1, 0.2, 0.1)),
}
# Millivolts in each of the twelve leads.
_R = np.array([0.7, 1.0, 0.3, -0.85, 0.2, 0.65, -0.7, -0.5, 0.4, 1.2, 1.3, 1.0])
_P = np.array([0.08, 0.15, 0.07, -0.11, 0.0, 0.11, 0.05, 0.06, 0.07, 0.07, 0.07, 0.07])
_LATE_RIGHT = np.array([-0.3, -0.2, 0.1, 0.25, -0.2, -0.05, 0.9, 0.7, 0.2, -0.2, -0.3, -0.3])
_INFERIOR_Q = np.array([0.0, -0.4, -0.4, 0.2, 0.2, -0.4, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0])


def _signal(rhythm: str, findings: set[str], time: Floats, random: np.random.Generator) -> Floats:
    def waves(heights: Floats, centres: Floats, width: float) -> Floats:
        return np.outer(heights, np.exp(-0.5 * ((time - centres[:, None]) / width) ** 2).sum(0))

    interval = 60 / random.uniform(*RHYTHMS[rhythm])
    spread = 0.35 if rhythm == "AFIB" else 0.02
    beats = np.cumsum(interval * random.uniform(1 - spread, 1 + spread, 40)) - random.uniform(0, interval)
    beats = beats[beats < time[-1]]
    heights = _R * random.uniform(0.8, 1.2, len(_R)) * (2 if "LVH" in findings else 1)
    signal = random.normal(0, 0.02, (len(_R), len(time)))
    signal += 0.1 * np.sin(2 * np.pi * 0.25 * time + random.uniform(0, 6, (len(_R), 1)))
    if "PVC" in findings:
        early = random.integers(2, len(beats) - 1)
        signal += waves(-1.5 * _R, beats[[early]] - 0.35 * interval, 0.035)
        beats = np.delete(beats, early)
    signal += waves(heights, beats, 0.03 if "LBBB" in findings else 0.011)
    signal += waves(heights * (-0.25 if "LBBB" in findings else 0.25), beats + 0.28 * interval**0.5, 0.045)
    if rhythm != "AFIB":
        signal += waves(_P, beats - (0.26 if "1AVB" in findings else 0.15), 0.02)
    if "RBBB" in findings:
        signal += waves(_LATE_RIGHT, beats + 0.055, 0.017)
    if "IMI" in findings:
        signal += waves(_INFERIOR_Q, beats - 0.03, 0.012)
    return signal


def make_recording(site: str, number: int, protocol: dict[str, Any]) -> Recording:
    name = f"{site}-{number}"
    random = np.random.default_rng(zlib.crc32(name.encode()))
    rhythm_chances, finding_chances = SITES[site]
    rhythm = str(random.choice(list(RHYTHMS), p=rhythm_chances))
    findings = {f for f, chance in zip(FINDINGS, finding_chances, strict=True) if random.random() < chance}
    if rhythm == "AFIB":
        findings.discard("1AVB")
    present = ({rhythm} | findings) - {"sinus"} or {"NORM"}
    labels = np.array([label in present for label in label_names(protocol)], np.uint8)
    signal = _signal(rhythm, findings, np.arange(protocol["samples"]) / protocol["fs"], random)
    return Recording(name, name, labels, Admitted(signal.astype(np.float16), []))


def build_synthetic(build: Build) -> None:
    numbers = range(build.options["first"], build.options["first"] + build.options["each"])
    for site in SITES:
        store_site(build, site, len(numbers), (make_recording(site, n, build.protocol) for n in numbers))
