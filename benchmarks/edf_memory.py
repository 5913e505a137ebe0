"""The memory to read eight hours of one ECG lead from a sleep study's EDF file, against the lead alone.

python benchmarks/edf_memory.py
"""

import json
import multiprocessing
import sys
from pathlib import Path

import edfio
import numpy as np

from ecg_edgebench.files import temporary_folder
from ecg_edgebench.paths import PACKAGED_REPO
from paired import Command, compare

SECONDS = 8 * 3600
LEAD = ("ECG II", 256, "mV")
OTHERS = [*((f"EEG {n}", 500, "uV") for n in range(8)), ("EMG", 1000, "uV"), ("SpO2", 1, "%")]
READ = """
import sys, pathlib
from runtime.reading.records import in_folder, read_signals
file = pathlib.Path(sys.argv[1])
assert len(read_signals(in_folder(file.parent), file.name, leads=["II"]).filled()[1]) == 256 * 8 * 3600
"""


def write(file: Path, channels: list[tuple[str, int, str]]) -> None:
    random = np.random.default_rng(0)
    signals = [
        edfio.EdfSignal(random.random(SECONDS * fs), fs, label=label, physical_dimension=unit)
        for label, fs, unit in channels
    ]
    edfio.Edf(signals).write(file)


def reading(file: Path, channels: list[tuple[str, int, str]]) -> Command:
    # Written elsewhere, since a child's peak starts at its parent's.
    writer = multiprocessing.Process(target=write, args=(file, channels))
    writer.start()
    writer.join()
    return lambda: ([sys.executable, "-c", READ, str(file)], {"PYTHONPATH": str(PACKAGED_REPO)})


if __name__ == "__main__":
    with temporary_folder() as folder:
        found = compare(
            reading(folder / "night.edf", [*OTHERS, LEAD]), reading(folder / "lead.edf", [LEAD]), 2
        )
    print(json.dumps(found | {"memory_ratio": round(found["peak_mib"][0] / found["peak_mib"][1], 2)}))
