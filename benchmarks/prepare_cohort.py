"""Preparing MIT-BIH from the local ECG_EDGEBENCH_MIRROR, hashes included, against a plain wfdb loop."""

import json
import os
import sys
import tempfile

from ecg_edgebench.paths import Repo
from ecg_edgebench.task.loading import find_task
from paired import compare

PLAIN = """
import sys, wfdb
for stem in sys.argv[1:]:
    wfdb.rdrecord(stem), wfdb.rdann(stem, "atr")
"""

if __name__ == "__main__":
    parts = find_task(Repo.find(None), "mitbih").parts
    folder = os.environ["ECG_EDGEBENCH_MIRROR"] + "/mitdb/1.0.0/"
    stems = [folder + record["name"] for record in parts["ds1"].records + parts["ds2"].records]
    with tempfile.TemporaryDirectory() as caches:
        ours = [sys.executable, "-m", "ecg_edgebench", "data", "mitbih"]
        result = compare(
            lambda: (ours, {"ECG_EDGEBENCH_CACHE": tempfile.mkdtemp(dir=caches)}),
            lambda: ([sys.executable, "-c", PLAIN, *stems], {}),
            pairs=15,
        )
    print(json.dumps(result))
