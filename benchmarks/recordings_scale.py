"""Prepare and judge 2,000 and 20,000 synthetic recordings, half of them hidden.

Each has 12 leads and 10 seconds at 100 Hz, as PTB-XL's smaller files do. The memory is the peak of the
evaluator's anonymous pages, sampled every 20 ms: mapped files, which the kernel can drop, are left out.
"""

import contextlib
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import yaml

from ecg_edgebench.task.scaffold import create_task

LEADS = ["I", "II", "III", "aVR", "aVL", "aVF", "V1", "V2", "V3", "V4", "V5", "V6"]


def descendants(pid: int) -> Iterator[int]:
    for children in Path(f"/proc/{pid}/task").glob("*/children"):
        for child in map(int, children.read_text().split()):
            yield child
            yield from descendants(child)


def evaluator_mib(pid: int) -> float:
    with contextlib.suppress(OSError):
        for each in descendants(pid):
            if b"--emit" in Path(f"/proc/{each}/cmdline").read_bytes():
                found = re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{each}/status").read_text())
                return int(found[1]) / 1024 if found else 0
    return 0


def run(home: Path, *arguments: str) -> tuple[float, float]:
    """Seconds, and the evaluator's peak."""
    environment = os.environ | {"ECG_EDGEBENCH_CACHE": str(home / "cache")}
    started, peak = time.perf_counter(), 0.0
    command = [sys.executable, "-m", "ecg_edgebench", *arguments]
    with subprocess.Popen(command, cwd=home, env=environment, stdout=sys.stderr) as process:
        while process.poll() is None:
            peak = max(peak, evaluator_mib(process.pid))
            time.sleep(0.02)
    if process.returncode:
        raise SystemExit(f"{command} failed with {process.returncode}")
    return time.perf_counter() - started, peak


def measure(recordings: int) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        file = create_task(Path(folder, "task_repo"), "large", "recordings") / "task.yaml"
        spec = yaml.safe_load(file.read_text())
        spec["protocol"]["leads"] = LEADS
        for part in ("train", "hidden"):
            spec["parts"][part]["options"]["subjects"] = recordings // 4  # with two recordings each
        file.write_text(yaml.safe_dump(spec))
        before = os.times()
        preparing, _ = run(Path(folder), "data", "large")
        judging, peak = run(Path(folder), "judge", "large", "starter")
    if not peak:
        raise SystemExit("The evaluator's process was never seen. This needs Linux.")
    cpu = sum(os.times()[2:4]) - sum(before[2:4])  # steadier than the clock on a busy machine
    seconds = {"prepare": preparing, "judge": judging, "both": preparing + judging, "both_cpu": cpu}
    return seconds | {"evaluator_mib": peak}


if __name__ == "__main__":
    small, large = measure(2_000), measure(20_000)
    figures = {"2000": small, "20000": large, "ratio": {key: large[key] / small[key] for key in small}}
    print(json.dumps({name: {k: round(v, 2) for k, v in row.items()} for name, row in figures.items()}))
