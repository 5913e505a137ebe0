"""What judging adds to the compression reference, and how it grows with the cohort.

    python benchmarks/compression_overhead.py [PAIRS]

The first needs ECG_EDGEBENCH_MIRROR. `bare` is one process that imports and compiles the reference once, and
calls it on every block. The judge starts it 18 times, and copies its libraries for each decoder.
"""

import itertools
import json
import resource
import shutil
import sys
import tempfile
from pathlib import Path
from typing import Any

import yaml

from ecg_edgebench.judging import data
from ecg_edgebench.paths import Repo
from ecg_edgebench.task.loading import find_task
from ecg_edgebench.task.model import Task
from paired import Command, compare

BARE = """
import json, pathlib, sys
sys.path[:0] = sys.argv[1:4]
import numpy, integers, lossless, lossy, model
from public.groups import groups_of
from runtime.parts import Part
Part.load = lambda part, name: numpy.load(part.path(name), mmap_mode="r")  # no digests
def forget():
    for state in (integers._models, integers._recent, lossy._last, lossless._state, lossless._learned):
        state.clear()
for group in groups_of(Part(pathlib.Path(sys.argv[4])), json.loads(sys.argv[5])):
    forget()
    blocks = (block for recording in group.recordings for block in group.blocks(recording))
    answers = [(model.encode(numpy.array(samples), info), info) for samples, info in blocks]
    forget()
    for answer in answers:
        model.decode(*answer)
"""
JUDGE = [sys.executable, "-m", "ecg_edgebench", "judge"]


def against_bare(task: Task, pairs: int) -> dict[str, Any]:
    cohort = task.official
    hidden = data.prepare(task, cohort)[cohort.parts["hidden"].name]
    places = map(str, (task.solutions["reference"], task.folder, task.repo.root, hidden))
    bare = [sys.executable, "-Bc", BARE, *places, json.dumps(task.protocol)]
    marks: list[float] = []

    def marking(arguments: list[str]) -> Command:
        def command() -> tuple[list[str], dict[str, str]]:
            marks.append(sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]))
            return arguments, {"OPENBLAS_NUM_THREADS": "1"}

        return command

    found = compare(marking([*JUDGE, task.id, "reference"]), marking(bare), pairs)
    marking([])()
    spent = [after - before for before, after in itertools.pairwise(marks)]
    return found | {"ratio_of_processor_time": round(sum(spent[::2]) / sum(spent[1::2]), 2)}


def tenfold(task: Task, pairs: int) -> dict[str, Any]:
    """The starter on made-up records. The memory is that of the largest process, which is the evaluator."""
    with tempfile.TemporaryDirectory() as repo:
        file = shutil.copytree(task.folder, Path(repo, "tasks", task.id)) / "task.yaml"
        spec = yaml.safe_load(file.read_text())
        for name, times in (("once", 1), ("tenfold", 10)):
            records = [
                f"{kind}{at}" for kind, count in (("holter", 22), ("r", 60)) for at in range(count * times)
            ]
            spec["parts"][name] = {"builder": "public.data:synthetic", "records": records}
            spec["cohorts"][name] = {"public": "smoke_public", "hidden": name, "limits": {"seconds": 3600}}
        file.write_text(yaml.safe_dump(spec, sort_keys=False))
        larger = find_task(Repo(Path(repo)), task.id)

        def judging(cohort: str) -> Command:
            data.prepare(larger, larger.cohort(cohort))
            return lambda: ([*JUDGE, task.id, "starter", "--cohort", cohort, "--task-repo", repo], {})

        return compare(judging("tenfold"), judging("once"), pairs)


if __name__ == "__main__":
    compression, count = (
        find_task(Repo.find(None), "ecg_compression"),
        int(sys.argv[1]) if sys.argv[1:] else 3,
    )
    print(json.dumps({"judge against bare": against_bare(compression, count)}), flush=True)
    print(json.dumps({"ten times the recordings": tenfold(compression, count)}))
