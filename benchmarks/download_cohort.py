"""`data mitbih` with 50 ms of delay for each connection and request, against an earlier release.

Usage: download_cohort.py CHECKOUT, with ECG_EDGEBENCH_MIRROR set to a folder that holds the recordings.
"""

import argparse
import json
import os
import sys
import tempfile
from pathlib import Path

from loopback import serving
from paired import Command, compare

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path, help="a checkout of the earlier release")
    parser.add_argument("--pairs", type=int, default=3)
    given = parser.parse_args()
    if not (given.checkout / "src/ecg_edgebench").is_dir():
        parser.error(f"{given.checkout} is no checkout of this project")
    mirror = Path(os.environ["ECG_EDGEBENCH_MIRROR"])
    with tempfile.TemporaryDirectory() as caches, serving(mirror, delay=0.05) as server:

        def data(checkout: Path) -> Command:
            command = [sys.executable, "-B", "-m", "ecg_edgebench", "data", "mitbih"]
            variables = {"PYTHONPATH": str(checkout / "src"), "ECG_EDGEBENCH_MIRROR": server.url}
            return lambda: (
                [*command, "--task-repo", str(checkout / "task_repo")],
                variables | {"ECG_EDGEBENCH_CACHE": tempfile.mkdtemp(dir=caches)},
            )

        here = Path(__file__).resolve().parents[1]
        print(json.dumps(compare(data(here), data(given.checkout.resolve()), given.pairs)))
