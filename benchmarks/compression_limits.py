"""Whether the compression judge's limits are ones that an agent can plan by.

    python benchmarks/compression_limits.py memory|time

`memory` judges codecs that take 90% and 110% of a worker's share, ten times each. `time` compares the
estimate of `score.py` with the judge's own time for codecs that are slow in different ways, and needs
ECG_EDGEBENCH_MIRROR. Those codecs sleep, so that they can run side by side.
"""

import json
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from ecg_edgebench.files import write_tree
from ecg_edgebench.judging.judge import judge_once
from ecg_edgebench.judging.runners import Here
from ecg_edgebench.judging.submissions import Submission
from ecg_edgebench.paths import Repo
from ecg_edgebench.results import Result
from ecg_edgebench.task import bundles
from ecg_edgebench.task.loading import find_task

TASK = find_task(Repo.find(None), "ecg_compression")
CODEC = """
import time
import numpy as np
calls = []
def work(side, info, size):
    calls.append(side)
    {work}
def encode(samples, info):
    work("encode", info, samples.size)
    return samples.tobytes()
def decode(data, info):
    work("decode", info, len(data) // 2)
    return np.frombuffer(data, "<i2").reshape(info["shape"])
"""
SLOW = {
    "in one group": 'time.sleep(size * 2e-5 * (info["kind"] == "holter" and info["rms"] == 10))',
    "in all": "time.sleep(size * 6e-6)",
    "only in decoding": 'time.sleep(size * 8e-6 * (side == "decode"))',
    "in each call of live": 'time.sleep(0.012 * (info["kind"] == "live"))',
}


def _judged(work: str, cohort: str) -> Result:
    codec = Submission("codec", {"model.py": CODEC.format(work=work).encode()})
    return judge_once(TASK, TASK.cohort(cohort), codec, Here()).result


def memory() -> None:
    limits = TASK.cohort("smoke").limits
    for share in (0.9, 1.1):
        size = int(share * limits.memory_mib / limits.cpus) << 20
        overlapping = 'len(calls) == 1 and side == "encode" and not info["rms"] and info["kind"] != "live"'
        results = [_judged(f"{overlapping} and np.ones({size}, np.uint8).size", "smoke") for _ in range(10)]
        causes = [result.cause or "valid" for result in results]
        print(json.dumps({"share": share, **{cause: causes.count(cause) for cause in causes}}), flush=True)


def _times(workspace: Path, name: str) -> dict[str, object]:
    write_tree(workspace / name, {"model.py": CODEC.format(work=SLOW[name]).encode()})
    said = subprocess.check_output([sys.executable, "score.py", name], cwd=workspace, text=True)
    found: dict[str, object] = {"slow": name}
    for cohort, estimate in zip(("official", "final"), re.findall(r"(\d+) of \d+ s", said), strict=True):
        seconds = _judged(SLOW[name], cohort).seconds
        found[cohort] = {
            "estimate": int(estimate),
            "judge": seconds,
            "ratio": round(int(estimate) / seconds, 2),
        }
    return found


def time() -> None:
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(len(SLOW)) as pool:
        write_tree(workspace := Path(folder), bundles.package(TASK).work.files)
        subprocess.run([sys.executable, *bundles.PREPARE, "data"], cwd=workspace, check=True)
        for found in pool.map(_times, [workspace] * len(SLOW), SLOW):
            print(json.dumps(found), flush=True)


if __name__ == "__main__":
    {"memory": memory, "time": time}[sys.argv[1]]()
