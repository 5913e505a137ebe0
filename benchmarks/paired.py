"""Time two commands in turn, so that a drifting machine slows both alike."""

import os
import statistics
import subprocess
import time
from collections.abc import Callable
from typing import Any

Command = Callable[[], tuple[list[str], dict[str, str]]]  # gives arguments and extra variables


def measure(command: Command) -> tuple[float, float]:
    """Wall seconds, and the peak memory in MiB of its largest process."""
    arguments, variables = command()
    started = time.perf_counter()
    quiet = subprocess.DEVNULL
    process = subprocess.Popen(arguments, env=os.environ | variables, stdout=quiet, stderr=quiet)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise SystemExit(f"{arguments} failed with {process.returncode}")
    return time.perf_counter() - started, usage.ru_maxrss / 1024


def compare(ours: Command, other: Command, pairs: int) -> dict[str, Any]:
    runs = [(measure(ours), measure(other)) for _ in range(pairs)]
    ratios = sorted(mine[0] / theirs[0] for mine, theirs in runs)
    return {
        "ratio": round(statistics.median(ratios), 3),
        "range": [round(ratios[0], 3), round(ratios[-1], 3)],
        "seconds": [round(statistics.median(run[side][0] for run in runs), 2) for side in (0, 1)],
        "peak_mib": [round(max(run[side][1] for run in runs)) for side in (0, 1)],
    }
