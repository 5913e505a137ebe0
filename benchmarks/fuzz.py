"""Coverage-guided fuzzing of the pipe's decoder or the archive reader. Needs `pip install atheris`.

    python benchmarks/fuzz.py {wire,archive} [SECONDS]

It stops with an error at any exception but the reader's own, at an input that takes 10 s, and when one
input makes the reader allocate more than 16 MiB.
"""

import gzip
import io
import sys
import tarfile
import tempfile
import tracemalloc
import zipfile
from collections.abc import Callable
from pathlib import Path

import atheris
import numpy as np

from ecg_edgebench.judging import archive
from ecg_edgebench.paths import PACKAGED_REPO
from ecg_edgebench.shared import faults, submission
from ecg_edgebench.task.spec import LimitKeys

sys.path.insert(0, str(PACKAGED_REPO))
from runtime.running import wire

LIMIT_BYTES = 1 << 20
LIMITS = LimitKeys(submission_kib=LIMIT_BYTES >> 10, submission_files=50)
MAX_ALLOCATION = 16 << 20


def decode(data: bytes) -> None:
    stream = io.BytesIO(data)

    def fill(buffer: memoryview) -> None:
        if stream.readinto(buffer) != len(buffer):
            raise wire.WireError("cut off")

    try:
        wire.decode(fill, LIMIT_BYTES)
    except wire.WireError:
        return


def fuzz_wire(data: bytes) -> None:
    decode(data)
    decode(b"ECG1" + len(data[8:]).to_bytes(4, "little") + data[8:] + bytes(512))  # with a true length


def with_tar_checksums(data: bytes) -> bytes:
    """Otherwise nearly every mutation dies at the first header."""
    fixed = bytearray(data)
    for at in range(0, len(data) - 511, 512):
        if data[at + 257 : at + 262] == b"ustar":
            fixed[at + 148 : at + 156] = b" " * 8
            fixed[at + 148 : at + 156] = b"%06o\0 " % sum(fixed[at : at + 512])
    return bytes(fixed)


def fuzz_archive(data: bytes) -> None:
    for form in {data, gzip.compress(with_tar_checksums(data), 1)}:
        try:
            with archive.open_archive(io.BytesIO(form), LIMIT_BYTES) as listed:
                files = submission.select(archive.as_sforge_reads_it(listed), LIMITS)
        except faults.Rejected:
            continue
        assert all(Path("/top", name).resolve().is_relative_to("/top") for name in files)
        assert sum(map(len, files.values())) <= LIMIT_BYTES


def wire_seeds() -> list[bytes]:
    arrays = {"a": np.arange(6, dtype="f4").reshape(2, 3), "b": np.zeros((0, 4), "u1"), "c": np.array(True)}
    return [
        b"".join(wire.encode(wire.Message("done", {"text": "x", "n": [1.5]}, held))) for held in ({}, arrays)
    ]


def archive_seeds() -> list[bytes]:
    seeds = []
    for form in (tarfile.GNU_FORMAT, tarfile.PAX_FORMAT):
        with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w", format=form) as tar:
            for name in ("solution/model.py", "solution/" + "é" * 80):
                member = tarfile.TarInfo(name)
                member.size = 4
                tar.addfile(member, io.BytesIO(b"pass"))
        seeds.append(buffer.getvalue()[:4096])
    for method in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        with zipfile.ZipFile(buffer := io.BytesIO(), "w", method) as zipped:
            zipped.writestr("solution/", "")
            with zipped.open("solution/model.py", "w", force_zip64=bool(method)) as file:
                file.write(b"pass" * 50)
        seeds.append(buffer.getvalue())
    return [*seeds, gzip.compress(seeds[0])]


def bounded(target: Callable[[bytes], None]) -> Callable[[bytes], None]:
    def run(data: bytes) -> None:
        tracemalloc.start()
        target(data)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < MAX_ALLOCATION, f"allocated {peak} bytes"

    return run


def main(name: str, seconds: str = "600") -> None:
    target, seeds = {"wire": (fuzz_wire, wire_seeds), "archive": (fuzz_archive, archive_seeds)}[name]
    for module in (wire, archive, submission, tarfile, zipfile, gzip):
        own = [
            thing for thing in vars(module).values() if getattr(thing, "__module__", "") == module.__name__
        ]
        for function in own + [
            member for kind in own if isinstance(kind, type) for member in vars(kind).values()
        ]:
            if hasattr(function := getattr(function, "__func__", function), "__code__"):
                atheris.instrument_func(function)
    with tempfile.TemporaryDirectory() as corpus:
        for number, seed in enumerate(seeds()):
            Path(corpus, str(number)).write_bytes(seed)
        flags = [
            f"-max_total_time={seconds}",
            "-timeout=10",
            "-seed=1",
            "-max_len=16384",
            "-print_final_stats=1",
        ]
        atheris.Setup([sys.argv[0], corpus, *flags], bounded(target))
        atheris.Fuzz()


if __name__ == "__main__":
    main(*sys.argv[1:])
