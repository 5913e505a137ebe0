"""What judging costs beyond the solution itself, on MIT-BIH from the local ECG_EDGEBENCH_MIRROR."""

import json
import os
import shutil
import sys
import tempfile
from pathlib import Path
from typing import Any

from ecg_edgebench.judging import data
from ecg_edgebench.judging.judge import judge_once
from ecg_edgebench.judging.runners import Here
from ecg_edgebench.judging.submissions import read_submission
from ecg_edgebench.paths import Repo
from ecg_edgebench.task.loading import find_task, load_task
from ecg_edgebench.task.model import Task
from ecg_edgebench.task.roles import OFFICIAL
from paired import Command, compare

RUN = """
import model
fitted = model.fit(train)
for record in hidden:
    model.predict(fitted, record)
"""
BARE = """
import json, pathlib, sys
sys.path[:0] = sys.argv[1:3]
from kits.beats.record import read_records
from runtime.parts import Part
import numpy
Part.load = lambda part, name: numpy.load(part.path(name))  # no digests
train, hidden = (list(read_records(Part(pathlib.Path(p)), json.loads(sys.argv[3]))) for p in sys.argv[4:])
"""
PLAIN = """
import sys, types, wfdb
sys.path.insert(0, sys.argv[1])
def load(stem):
    signal, notes = wfdb.rdrecord(stem).p_signal.astype("f4"), wfdb.rdann(stem, "atr")
    return types.SimpleNamespace(signal=signal, beats=notes.sample, labels=notes.symbol)
train, hidden = [*map(load, sys.argv[2:24])], map(load, sys.argv[24:])
"""
FIVE_SECONDS = """
import time
def fit(train):
    end = time.process_time() + 5
    while time.process_time() < end: pass
def predict(model, record):
    return ["N"] * len(record.beats)
"""
TRIVIAL_WITH_PEAK = """
import os
from trivial import fit, predict as answer
def predict(model, record):
    print(*(line for line in open(f"/proc/{os.getppid()}/status") if line.startswith("VmHWM")), end="")
    return answer(model, record)
"""
TENFOLD = """

def tenfold(build):
    import dataclasses
    from kits.beats.data import fetch_wfdb, store
    records = (fetch_wfdb(build, record["name"]) for record in build.records)
    store(build, (dataclasses.replace(r, name=f"{r.name}-{copy}") for r in records for copy in range(10)))
"""


def judge(submission: str | Path, *more: str) -> Command:
    return lambda: ([sys.executable, "-m", "ecg_edgebench", "judge", "mitbih", str(submission), *more], {})


def python(script: str, *arguments: object) -> Command:
    return lambda: ([sys.executable, "-c", script + RUN, *map(str, arguments)], {"OPENBLAS_NUM_THREADS": "1"})


def scaling(task: Task, scratch: Path) -> dict[str, Any]:
    """The trivial solution, so that nearly all the time is the judge's own."""
    folder = shutil.copytree(task.folder, scratch / "tasks" / task.id)
    with (folder / "public/data.py").open("a") as builders:
        builders.write(TENFOLD)
    names = [record["name"] for record in task.parts["ds2"].records]
    part = {"builder": "public.data:tenfold", "sources": ["mitdb"], "records": names, "unpinned": "copies"}
    text = (folder / "task.yaml").read_text().replace("\nparts:\n", f"\nparts:\n  ten: {json.dumps(part)}\n")
    (folder / "task.yaml").write_text(
        text.replace("\ncohorts:\n", "\ncohorts:\n  ten: {public: ds1, hidden: ten}\n")
    )
    larger, watcher = load_task(Repo(scratch), folder), scratch / "watcher"
    watcher.mkdir()
    shutil.copy(task.solutions["trivial"], watcher)
    (watcher / "model.py").write_text(TRIVIAL_WITH_PEAK)
    logs = [
        judge_once(larger, larger.cohort(name), read_submission(larger, watcher), Here()).result.log
        for name in ("ten", OFFICIAL)
    ]
    peaks = [int(log.split()[-2]) // 1024 for log in logs]
    times = compare(judge("trivial", "--cohort=ten", f"--task-repo={scratch}"), judge("trivial"), pairs=5)
    return {"time": times, "evaluator_mib": peaks, "memory_ratio": round(peaks[0] / peaks[1], 2)}


def main(scratch: Path) -> None:
    os.environ["ECG_EDGEBENCH_CACHE"] = str(scratch / "cache")
    task = find_task(Repo.find(None), "mitbih")
    folders = data.prepare(task, task.official)
    (five := scratch / "five").mkdir()
    (five / "model.py").write_text(FIVE_SECONDS)
    mirror = os.environ["ECG_EDGEBENCH_MIRROR"] + "/mitdb/1.0.0/"
    stems = [mirror + record["name"] for part in ("ds1", "ds2") for record in task.parts[part].records]
    bare = python(
        BARE,
        task.solutions["reference"],
        task.repo.root,
        json.dumps(task.protocol),
        folders["ds1"],
        folders["ds2"],
    )
    print(json.dumps({"five seconds, against wfdb": compare(judge(five), python(PLAIN, five, *stems), 5)}))
    print(json.dumps({"ten times the hidden records": scaling(task, scratch)}))
    print(json.dumps({"reference, against bare": compare(judge("reference"), bare, pairs=3)}))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary))
