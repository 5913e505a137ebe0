"""A synthetic mirror for the cohort `full`, in the four publishers' formats and the paper's proportions."""

import csv
import hashlib
import io
import struct
import sys
import tarfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from ecg_edgebench.manifest import find_task
from ecg_edgebench.paths import Repo

TASK = find_task(Repo.find(Path(__file__).resolve().parents[1] / "task_repo"), "fed")
sys.path += [str(TASK.folder), str(TASK.repo.root)]

from public.synthetic import make_recording  # noqa: E402

PAPER: dict[str, int] = TASK.parts["full_train"].options["paper"]
LEADS: list[str] = TASK.protocol["leads"]
PATTERNS = 100  # made for each site; further recordings are these, started at other samples
Samples = NDArray[np.int16]
Recordings = Iterator[tuple[int, Samples, list[str]]]


def write_wfdb(
    stem: Path,
    samples: Samples,
    comments: Sequence[str] = (),
    *,
    style: str = "new",
    leads: Sequence[str] = LEADS,
    fs: int = 500,
    gain: int = 1000,
) -> None:
    """`style` is `dat` for PTB-XL's, or `old` or `new` for the Challenge's `.mat` records."""
    file = stem.with_suffix(".dat" if style == "dat" else ".mat")
    matlab = b"" if style == "dat" else struct.pack("<5i4s", 30, *samples.shape, 0, 4, b"val")
    stem.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(matlab + samples.T.astype("<i2").tobytes())
    storage = {"dat": f"16 {gain}.0(0)", "new": f"16x1+24 {gain}.0(0)", "old": f"16+24 {gain}"}[style]
    name, date = (file.name, " 05-May-2020 09:49:17") if style == "old" else (stem.name, "")
    lines = [f"{name} {len(samples)} {fs} {samples.shape[1]}{date}"]
    for lead, row in zip(leads, samples, strict=True):
        lines.append(f"{file.name} {storage}/mV 16 0 {row[:1].sum()} {row.sum(dtype=np.int16)} 0 {lead}")
    lines += [f"#{'' if style == 'old' else ' '}{comment}" for comment in comments]
    stem.with_suffix(".hea").write_text("\n".join(lines) + "\n")


def _recordings(site: str, vocabulary: str, count: int) -> Recordings:
    patterns = []
    for number in range(2 * min(count, PATTERNS)):
        made = make_recording(site, number, TASK.protocol)
        labels = (TASK.protocol["labels"][column] for column in np.flatnonzero(made.labels))
        if codes := [str(label[vocabulary][0]) for label in labels if vocabulary in label]:
            patterns.append((np.rint(made.admitted.signal.astype(float) * 1000).astype(np.int16), codes))
    for number in range(count):
        turn, pattern = divmod(number, min(len(patterns), PATTERNS))
        yield number + 1, np.roll(patterns[pattern][0], turn, axis=1), patterns[pattern][1]


def _write_table(path: Path, header: str, rows: list[list[Any]]) -> None:
    with path.open("w", newline="") as stream:
        csv.writer(stream).writerows([header.split(","), *rows])


def _ptbxl(folder: Path, count: int) -> None:
    rows = []
    for number, samples, codes in _recordings("east", "scp", count):
        path = f"records500/{number // 1000 * 1000:05}/{number:05}_hr"
        write_wfdb(folder / path, samples, style="dat", leads=[lead.upper() for lead in LEADS])
        rows.append([number, f"{number // 2}.0", 60.0, dict.fromkeys(codes, 100.0), path])
    _write_table(folder / "ptbxl_database.csv", "ecg_id,patient_id,age,scp_codes,filename_hr", rows)


def _challenge(folder: Path, recordings: Recordings, pattern: str) -> list[str]:
    paths = []
    for number, samples, codes in recordings:
        paths.append(pattern.format(group=number // 1000 + 1, number=number))
        comments = ["Age: 60", "Sex: Female", f"Dx: {','.join(codes)}"]
        write_wfdb(folder / paths[-1], samples, comments, style="old" if number % 2 else "new")
    return paths


def _georgia(folder: Path, count: int) -> None:
    paths = _challenge(folder, _recordings("west", "snomed", count), "training/georgia/g{group}/E{number:05}")
    files = [path + suffix for path in paths for suffix in (".hea", ".mat")]
    sums = (f"{hashlib.sha256((folder / file).read_bytes()).hexdigest()} {file}\n" for file in files)
    (folder / "SHA256SUMS.txt").write_text("".join(sums))


def _shaoxing(folder: Path, count: int) -> None:
    """Listed by RECORDS files alone, so that both kinds of listing are read."""
    pattern = "WFDBRecords/{group:02}/{group:02}0/JS{number:05}"
    names: dict[str, list[str]] = {}
    for path in _challenge(folder, _recordings("north", "snomed", count), pattern):
        names.setdefault(path.rpartition("/")[0], []).append(path.rpartition("/")[2])
    (folder / "RECORDS").write_text("".join(f"{group}/\n" for group in names))
    for group, listed in names.items():
        (folder / group / "RECORDS").write_text("\n".join(listed) + "\n")


def _sph(folder: Path, count: int) -> None:
    folder.mkdir(parents=True)
    rows = []
    with tarfile.open(folder / "records.tar.gz", "w:gz", compresslevel=1) as archive:
        for number, samples, codes in _recordings("south", "aha", count):
            content = io.BytesIO()
            with h5py.File(content, "w") as file:
                file.create_dataset("ecg", data=(samples / 1000).astype(np.float16), compression="gzip")
            member = tarfile.TarInfo(f"records/A{number:05}.h5")
            member.size = len(content.getvalue())
            archive.addfile(member, io.BytesIO(content.getvalue()))
            rows.append([f"A{number:05}", ";".join(codes), f"S{number:05}", 60, "F", samples.shape[1]])
    _write_table(folder / "metadata.csv", "ECG_ID,AHA_Code,Patient_ID,Age,Sex,N", rows)


def write_mirror(root: Path, recordings: int) -> dict[str, int]:
    """Gives each site's count. All of the recordings are eligible."""
    counts = {site: round(recordings * count / sum(PAPER.values())) for site, count in PAPER.items()}
    counts["shaoxing"] += recordings - sum(counts.values())
    for source, write in {
        "ptbxl_103": _ptbxl,
        "georgia": _georgia,
        "shaoxing": _shaoxing,
        "sph": _sph,
    }.items():
        write(root / TASK.sources[source]["path"], counts[source.removesuffix("_103")])
    return counts
