"""How `full` scales: build it and judge the starter from synthetic mirrors of two sizes. Prints JSON.

Exits 1 unless ten times the recordings take at most 11 times as long, in under 2 GiB of private memory.
"""

import argparse
import contextlib
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from fed_mirror import PAPER, TASK, write_mirror

MAX_RATIO, MAX_MIB = 11, 2048
_PRIVATE = re.compile(r"^(?:RssAnon|RssShmem|VmSwap):\s*(\d+) kB", re.MULTILINE)


def private_kib(pid: int) -> int:
    """Of a process and all its descendants. Mapped files are left out: the kernel can drop them at will."""
    total = 0
    with contextlib.suppress(OSError):
        total += sum(map(int, _PRIVATE.findall(Path(f"/proc/{pid}/status").read_text())))
        for children in Path(f"/proc/{pid}/task").glob("*/children"):
            total += sum(private_kib(int(child)) for child in children.read_text().split())
    return total


def run(arguments: list[str], folder: Path) -> tuple[str, float, float]:
    """The command's output, its seconds, and its peak private memory in MiB."""
    command = [sys.executable, "-m", "ecg_edgebench", *arguments, "--cohort=full"]
    places = {"ECG_EDGEBENCH_MIRROR": str(folder / "mirror"), "ECG_EDGEBENCH_CACHE": str(folder / "cache")}
    started, peak = time.monotonic(), 0
    with tempfile.TemporaryFile("w+") as output:
        with subprocess.Popen(
            [*command, f"--task-repo={TASK.repo.root}"], env=os.environ | places, stdout=output
        ) as process:
            while process.poll() is None:
                peak = max(peak, private_kib(process.pid))
                time.sleep(0.05)
        if process.returncode:
            sys.exit(f"`{' '.join(arguments)}` failed; see above.")
        output.seek(0)
        return output.read(), time.monotonic() - started, peak / 1024


def measure(recordings: int) -> dict[str, Any]:
    with tempfile.TemporaryDirectory(prefix="fed-full-") as name:
        write_mirror(Path(name, "mirror"), recordings)
        os.sync()  # so that writing the mirror out is not timed as part of the build
        _, build_seconds, build_mib = run(["data", TASK.id], Path(name))
        printed, judge_seconds, judge_mib = run(["judge", TASK.id, "starter", "--json"], Path(name))
    metrics = json.loads(printed)["metrics"]
    return {
        "recordings": metrics["recordings"] + sum(metrics["training_recordings"].values()),
        "build_seconds": round(build_seconds, 1),
        "judge_seconds": round(judge_seconds, 1),
        "seconds": round(build_seconds + judge_seconds, 1),
        "private_mib": round(max(build_mib, judge_mib)),
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--recordings", type=int, default=12_800, help="the larger size (default 12800)")
    size = parser.parse_args().recordings
    if size < 500:
        parser.error("--recordings must be 500 or more")
    small, large = measure(size // 10), measure(size)
    beyond = (sum(PAPER.values()) - large["recordings"]) / (large["recordings"] - small["recordings"])
    projection = {key: round(large[key] + beyond * (large[key] - small[key])) for key in large}
    ratio = large["seconds"] / small["seconds"]
    met = ratio <= MAX_RATIO and large["private_mib"] < MAX_MIB
    report = {"small": small, "large": large, "time_ratio": round(ratio, 2), "linear_projection": projection}
    print(json.dumps(report | {"met": met}, indent=2))
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
