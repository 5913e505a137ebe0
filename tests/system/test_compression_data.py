"""The task `ecg_compression` on its real recordings."""

import csv
import json
import re
import runpy
import subprocess
import sys
from fractions import Fraction

import numpy as np
import pytest
import wfdb

from ecg_edgebench.judging import data
from ecg_edgebench.task.bundles import package
from support import COMPRESSION, judged, load, write_model

TASK = load(COMPRESSION)
LEVELS = {"lossless": (0, 0), "10uV": (10, 100), "20uV": (20, 100)}
# In a process of its own, since every task has a package called `public`.
LISTING = """
import json, pathlib, sys
sys.path[:0] = sys.argv[1:3]
from public.groups import groups_of
from runtime.parts import Part
groups = groups_of(Part(pathlib.Path(sys.argv[3])), json.loads(sys.argv[4]))
print(json.dumps({g.name: [(r.record, r.place, r.seconds) for r in g.recordings] for g in groups}))
"""
# Its errors lie on either side of the bounds, so that some recordings of every lossy group break them.
CODEC = """
import zlib
import numpy as np
def step(info): return max(1, round(info["rms"] / info["microvolts"] * {"live": 3.2}.get(info["kind"], 3.46)))
def encode(samples, info):
    if samples.sum() % 199 == 0: return b""
    return zlib.compress(np.rint(samples / step(info)).astype("<i2").tobytes(), 1)
def decode(data, info):
    if not data: return np.zeros(info["shape"])
    return np.frombuffer(zlib.decompress(data), "<i2").reshape(info["shape"]) * float(step(info))
"""


def stretches(cohort):
    cohort = TASK.cohort(cohort)
    folder = data.prepare(TASK, cohort)[cohort.parts["hidden"].name]
    command = [sys.executable, "-Bc", LISTING, TASK.folder, TASK.repo.root, folder, json.dumps(TASK.protocol)]
    return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)


def test_an_independent_scorer_agrees_with_the_judge_for_every_group(mirror, tmp_path):
    codec = runpy.run_path(write_model(tmp_path / "codec", CODEC) / "model.py")
    with (TASK.folder / "splits/feedback.csv").open() as table:
        paths = {
            row["name"].split("/")[-1]: f"{TASK.sources[row['source']].path}/{row['name']}"
            for row in csv.DictReader(table)
        }
    ratios, broken = {}, {}
    for name, recordings in stretches("official").items():
        (kind, level), raw, cost, broken[name] = name.split("_"), 0, 0, 0
        rms, peak = LEVELS[level]
        for record, place, _ in recordings:
            fs, seconds = record["fs"], {"holter": 180, "resting": 10, "live": 60}[kind]
            read = wfdb.rdrecord(
                str(mirror / paths[record["name"]]), place * fs, (place + seconds) * fs, physical=False
            )
            unit, kept = Fraction(1000, round(min(read.adc_gain))), True
            for block in np.split(read.d_signal.astype(np.int16), 60 if kind == "live" else 1):
                info = {"rms": rms, "microvolts": round(float(unit), 6), "kind": kind, "shape": block.shape}
                answer = codec["encode"](block, info)
                errors = codec["decode"](answer, info).astype(int) - block  # whole numbers, so exact
                kept &= int(abs(errors).max()) * unit <= peak
                kept &= int((errors**2).sum(0).max()) * unit**2 <= rms**2 * len(block)
                cost += max(1, len(answer)) + (kind == "live")
            raw += 2 * read.d_signal.size
            cost += 0 if kept else 2 * read.d_signal.size
            broken[name] += not kept
        ratios[name] = raw / cost
    result = judged(tmp_path / "codec", task=COMPRESSION, cohort="official")
    assert result["metrics"]["groups"] == pytest.approx(ratios, abs=1e-4) and len(ratios) == 9
    assert result["score"] == pytest.approx(np.prod([*ratios.values()]) ** (1 / 9), abs=1e-4)
    assert {name: each["broken"] for name, each in result["metrics"]["per_group"].items()} == broken
    assert sum(0 < count < 30 for count in broken.values()) >= 4


def test_no_stretch_comes_twice_and_the_time_limits_follow_the_samples(mirror):
    samples = {}
    for cohort, stated in (("official", "feedback"), ("final", "final")):
        groups, seconds = stretches(cohort), []
        for recordings in groups.values():
            seconds += [
                (r["source"], r["name"], place + at)
                for r, place, length in recordings
                for at in range(length)
            ]
        assert len(seconds) == len(set(seconds))
        samples[cohort] = {
            name: sum(length * r["fs"] * (12 if r["of"] == "resting" else 2) for r, _, length in recordings)
            for name, recordings in groups.items()
        }
        for name, recordings in groups.items():
            size = TASK.protocol["sizes"][stated][name.partition("_")[0]]
            assert size["recordings"] == len(recordings)
            assert size["samples"] == pytest.approx(samples[cohort][name] / len(recordings), rel=0.01)
    times = sum(samples["final"].values()) / sum(samples["official"].values())
    assert TASK.final.limits.seconds == TASK.protocol["final_seconds"]
    assert TASK.final.limits.seconds == pytest.approx(
        3 * times * TASK.cohort("official").limits.seconds, rel=0.01
    )


def test_the_workspace_names_no_rate_or_source_of_the_final_cohort_alone():
    files = package(TASK).work.kept
    told = "".join(files[name] for name in ("TASK.md", "score.py", "dataset.py", "timing.py"))
    assert re.findall(r"(?i)\b(?:128|250|svdb|supraventricular|european|qt|ludb|cpsc|georgia)\b", told) == []


@pytest.mark.thorough
def test_the_reference_leads_on_final_and_no_source_decides_a_holter_group(mirror):
    starter, reference = (judged(name, task=COMPRESSION, cohort="final") for name in ("starter", "reference"))
    assert (starter["score"], reference["score"]) == pytest.approx((5.46, 19.50), abs=0.01)
    assert reference["metrics"]["broke_a_bound"] == 0
    for name, group in reference["metrics"]["per_group"].items():
        assert group["bytes"] < starter["metrics"]["per_group"][name]["bytes"]
        largest = max(source["bytes"] for source in group["by_source"].values())
        assert name.startswith("resting") or largest <= 0.8 * group["bytes"]
