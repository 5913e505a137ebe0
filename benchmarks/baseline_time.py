"""`baseline` of one task, with its images built, against an earlier release.

Usage: baseline_time.py CHECKOUT TASK, with Docker, and ECG_EDGEBENCH_MIRROR set to the recordings.
Each side first builds its images and prepares its data, which is not timed. The images stay.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from paired import Command, compare

# `baseline`, ended once it has prepared the data and built the images.
BUILD = """
import os, sys
from ecg_edgebench.cli import main
from ecg_edgebench.harness.session import Session
build = Session.build
Session.build = lambda *given: (build(*given), os._exit(0))
main(sys.argv[1:])
"""


def ready(checkout: Path, task: str, cohort: str, folder: Path) -> Command:
    variables = {"PYTHONPATH": str(checkout / "src"), "ECG_EDGEBENCH_CACHE": str(folder / "cache")}
    command, repo = [sys.executable, "-B", "-m", "ecg_edgebench"], f"--task-repo={checkout / 'task_repo'}"
    baseline = ["baseline", task, f"--delivery={folder}", repo]
    for step in (
        [*command, "generate", f"--cohort={cohort}", f"--out={folder}", repo],
        [sys.executable, "-B", "-c", BUILD, *baseline],
    ):
        subprocess.run(step, env=os.environ | variables, stdout=sys.stderr, check=True)
    return lambda: ([*command, *baseline], variables)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path, help="a checkout of the earlier release")
    parser.add_argument("task")
    parser.add_argument("--cohort", default="official")
    parser.add_argument("--pairs", type=int, default=1)
    given = parser.parse_args()
    if not (given.checkout / "src/ecg_edgebench").is_dir():
        parser.error(f"{given.checkout} is no checkout of this project")
    with tempfile.TemporaryDirectory() as scratch:
        ours, earlier = (
            ready(checkout, given.task, given.cohort, Path(scratch, name))
            for name, checkout in (
                ("ours", Path(__file__).resolve().parents[1]),
                ("earlier", given.checkout.resolve()),
            )
        )
        print(json.dumps(compare(ours, earlier, given.pairs)))
