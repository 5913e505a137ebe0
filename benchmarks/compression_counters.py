"""How much a worker can tell the next decoder through the counters that the whole machine shares.

A worker can wait, start processes or open pipes until a counter has the value that it wants, and can raise
the load. The judge's own work then blurs that value. A way's width is the number of values that can still be
told apart, in bits. It needs ECG_EDGEBENCH_MIRROR, for the sizes of the reference's groups on `final`.
"""

import json
import math
from typing import Any, cast

import numpy as np

from ecg_edgebench.judging.judge import Judge, judge_once
from ecg_edgebench.judging.runners import Here
from ecg_edgebench.judging.submissions import Submission, require_solution
from ecg_edgebench.paths import Repo
from ecg_edgebench.task.loading import find_task

PROBE = b"""
import os, time
import numpy as np
def counters(): return time.monotonic(), os.getpid(), os.fstat(os.pipe()[0]).st_ino
at_start = counters()
def encode(samples, info): return samples.tobytes()
def decode(data, info):
    if not info["start"] % (59 * info["shape"][0]):
        print(*at_start, *counters())
    return np.frombuffer(data, "<i2").reshape(info["shape"])
"""
MOST_PROCESS_IDS, MOST_INODES = 1 << 22, 1 << 32
LOAD_BITS = 3 * 21  # three averages, each with 11 bits behind the point and fewer than 1,024 threads

if __name__ == "__main__":
    task = find_task(Repo.find(None), "ecg_compression")
    final = task.cohort("final")
    log = judge_once(task, task.cohort("smoke"), Submission("probe", {"model.py": PROBE}), Here()).result.log
    last_of_each = {row[1]: row for row in np.loadtxt(log.splitlines())}
    starts, ends = np.hsplit(np.array([*last_of_each.values()]), 2)
    blur = np.maximum((starts[1:] - ends[:-1]).std(0), [1e-3, 1, 1])
    ranges = {"clock": final.limits.seconds, "process ids": MOST_PROCESS_IDS, "inodes": MOST_INODES}
    bits = {name: math.log2(span / noise) for (name, span), noise in zip(ranges.items(), blur, strict=True)}
    free = (sum(bits.values()) + LOAD_BITS) / 8
    groups = Judge(task, Here())(require_solution(task, "reference"), final).result.metrics["per_group"]
    sizes = np.array([group["bytes"] for group in cast(Any, groups).values()])
    gain = 100 * (np.exp(np.log(sizes / (sizes - free)).mean()) - 1)
    widths = {name: round(width, 1) for name, width in bits.items()}
    print(json.dumps({"bits": widths, "bytes_for_each_decoder": round(free), "per_cent": round(gain, 3)}))
