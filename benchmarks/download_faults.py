"""The tasks' cohorts from a server that fails a tenth of its requests and is away for 30 s once, and then
from a second source while the first is down for good. `data` succeeds only with the pinned digests.

Set ECG_EDGEBENCH_MIRROR to a folder that holds the recordings. Every server is on loopback.
"""

import json
import os
import random
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from loopback import down, serving

MIRROR = Path(os.environ["ECG_EDGEBENCH_MIRROR"])
REPO = Path(__file__).resolve().parents[1] / "task_repo"
AWAY_SECONDS, AWAY_FROM_REQUEST = 30, 60


class Unreliable:
    def __init__(self) -> None:
        self.answers = Counter[str]()
        self._random, self._back = random.Random(0), 0.0

    def __call__(self, path: str) -> int | str | None:
        if not self._back and self.answers.total() >= AWAY_FROM_REQUEST:
            self._back = time.monotonic() + AWAY_SECONDS
        failures: list[int | str] = [429, 503, "cut"]
        fault = self._random.choice(failures) if self._random.random() < 0.1 else None
        fault = "away" if time.monotonic() < self._back else fault
        self.answers[str(fault or "good")] += 1
        return fault


def seconds_for(task: str, repo: Path, mirror: str) -> float:
    started = time.monotonic()
    with tempfile.TemporaryDirectory() as cache:
        command = [sys.executable, "-m", "ecg_edgebench", "data", task, "--task-repo", str(repo)]
        variables = {"ECG_EDGEBENCH_MIRROR": mirror, "ECG_EDGEBENCH_CACHE": cache}
        subprocess.run(command, env=os.environ | variables, stdout=sys.stderr, check=True)
    return round(time.monotonic() - started, 1)


def with_sources(folder: Path, first: str, second: str) -> Path:
    """A copy of the task repo in which these two stand for the publishers and their second copy."""
    repo = shutil.copytree(REPO, folder / "task_repo")
    for manifest in repo.glob("tasks/*/task.yaml"):
        manifest.write_text(re.sub(r"https://[^/\s]+(/files)?/", f"{first}/", manifest.read_text()))
    with (repo / "runtime/sources/fetch.py").open("a") as source:
        source.write(f"SECOND_COPIES = {{'{first}/': '{second}/'}}\n")
    return repo


if __name__ == "__main__":
    for task in ("mitbih", "fed"):
        with serving(MIRROR, faults := Unreliable()) as server:
            seconds = seconds_for(task, REPO, server.url)
        print(json.dumps({"task": task, "case": "unreliable", "seconds": seconds, **faults.answers}))
        with tempfile.TemporaryDirectory() as folder, down() as first, serving(MIRROR) as server:
            seconds = seconds_for(task, with_sources(Path(folder), first, server.url), "")
        print(
            json.dumps({"task": task, "case": "first down", "seconds": seconds, "good": len(server.requests)})
        )
