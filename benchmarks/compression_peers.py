"""FLAC, WavPack and xz on the lossless recordings of the compression task, in bits a sample.

    python benchmarks/compression_peers.py [COHORT]

It needs ECG_EDGEBENCH_MIRROR, and Debian's flac, wavpack and xz-utils. Each recording is a file of its own,
at each program's strongest setting. FLAC takes eight channels at most, so twelve leads make two files.
A `live` recording is given whole, which is easier than second by second.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from ecg_edgebench.judging import data
from ecg_edgebench.paths import Repo
from ecg_edgebench.task.loading import find_task

TASK = find_task(Repo.find(None), "ecg_compression")
sys.path[:0] = [str(TASK.folder), str(TASK.repo.root)]


def _size(command: str, samples: Any) -> int:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "in.raw").write_bytes(samples.astype("<i2").tobytes())
        subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
        return sum(file.stat().st_size for file in Path(folder).iterdir() if file.name != "in.raw")


def sizes(samples: Any, fs: int) -> dict[str, int]:
    raw = "--force-raw-format --endian=little --sign=signed --bps=16 --no-padding --no-seektable --lax"
    halves = [samples[:, :6], samples[:, 6:]] if samples.shape[1] > 8 else [samples]
    return {
        "flac": sum(
            _size(f"flac -8ep {raw} --channels={each.shape[1]} --sample-rate={fs} in.raw", each)
            for each in halves
        ),
        "wavpack": _size(f"wavpack -hh -x6 --raw-pcm={fs},16,{samples.shape[1]} in.raw", samples),
        "xz": _size("xz -9e --keep in.raw", samples.T),
    }


def main(name: str = "final") -> None:
    from runtime.parts import Part
    from runtime.settings import resolve

    cohort = TASK.cohort(name)
    part = Part(data.prepare(TASK, cohort)[cohort.parts["hidden"].name])
    for group in resolve("public.groups:groups_of")(part, TASK.protocol):
        if group.level == "lossless":
            each = [(r.samples.size, sizes(r.samples, r.record["fs"])) for r in group.recordings]
            samples = sum(count for count, _ in each)
            bits = {
                peer: round(8 * sum(found[peer] for _, found in each) / samples, 3) for peer in each[0][1]
            }
            print(json.dumps({group.name: bits}), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
