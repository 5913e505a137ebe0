"""A synthetic mirror for the cohort `full`, in the four publishers' formats and the paper's proportions.

It is as untidy as the real releases are known to be: both header styles, lines that ran together, missing
samples, flat leads, short and long recordings, unknown ages, and a listing that names an absent recording.
"""

import csv
import hashlib
import io
import re
import struct
import sys
import tarfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, cast

import h5py
import numpy as np
from numpy.typing import NDArray

from ecg_edgebench.paths import Repo
from ecg_edgebench.task.loading import find_task

TASK = find_task(Repo.find(Path(__file__).resolve().parents[1] / "task_repo"), "fed")
sys.path += [str(TASK.folder), str(TASK.repo.root)]

from public.synthetic import make_recording  # noqa: E402

PROTOCOL: dict[str, Any] = TASK.protocol
PAPER = cast(dict[str, int], TASK.parts["full_train"].options["paper"])
LEADS: list[str] = PROTOCOL["leads"]
PATTERNS = 100  # made for each site; further recordings are these, started at other samples
Samples = NDArray[np.int16]
# What each site holds on top of its eligible recordings, under the rule that it breaks.
EXCLUDED = {
    "georgia": {"no_label": 1, "unknown_age": 1},
    "ptbxl": {"no_label": 1, "unknown_age": 2},
    "shaoxing": {"nan": 1, "no_label": 1, "no_signal": 1, "unknown_age": 2, "unknown_sex": 1},
    "sph": {"no_label": 1},
}
FLAWED_FROM = 3  # the number of a site's first such recording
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
        labels = (PROTOCOL["labels"][column] for column in np.flatnonzero(made.labels))
        if codes := [str(label[vocabulary][0]) for label in labels if vocabulary in label]:
            patterns.append((np.rint(made.admitted.signal.astype(float) * 1000).astype(np.int16), codes))
    for number in range(count):
        turn, pattern = divmod(number, min(len(patterns), PATTERNS))
        yield number + 1, np.roll(patterns[pattern][0], turn, axis=1), patterns[pattern][1]


def _write_table(path: Path, header: str, rows: list[list[Any]]) -> None:
    with path.open("w", newline="") as stream:
        csv.writer(stream).writerows([header.split(","), *rows])


def _with_flaws(recordings: Recordings, flaws: list[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    """Each recording's fields. The flawed ones stand among the others, so that they shift the split."""
    for number, samples, codes in recordings:
        flaw = flaws[number - FLAWED_FROM] if 0 <= number - FLAWED_FROM < len(flaws) else {}
        samples = flaw.get("change", np.asarray)(samples)
        yield {"number": number, "samples": samples, "codes": codes, "age": 60, "sex": "Female"} | flaw


def _write_listings(folder: Path, paths: list[str], lacking: Sequence[str] = ()) -> None:
    """SHA256SUMS.txt, and RECORDS files that name the folders and, in each, its recordings."""
    files = sorted(file for file in folder.rglob("*") if file.is_file())
    sums = (f"{hashlib.sha256(file.read_bytes()).hexdigest()} {file.relative_to(folder)}\n" for file in files)
    (folder / "SHA256SUMS.txt").write_text("".join(sums))
    names: dict[str, list[str]] = {}
    for path in (*paths, *lacking):
        names.setdefault(path.rpartition("/")[0], []).append(path.rpartition("/")[2])
    (folder / "RECORDS").write_text("".join(f"{group}/\n" for group in names))
    for group, listed in names.items():
        (folder / group / "RECORDS").write_text("\n".join(listed) + "\n")


def _ptbxl(folder: Path, count: int) -> None:
    rows, flaws = [], list[dict[str, Any]]([{"codes": ["NDT", "SR"]}, {"age": 300}, {"age": ""}])
    for made in _with_flaws(_recordings("east", "scp", count + len(flaws)), flaws):
        number = made["number"] + made["number"] // 10  # some ids were withdrawn
        path = f"records500/{number // 1000 * 1000:05}/{number:05}_hr"
        write_wfdb(folder / path, made["samples"], style="dat", leads=[lead.upper() for lead in LEADS])
        codes = dict.fromkeys(made["codes"], 100.0 * (number % 2))
        age = made["age"] and float(made["age"])
        rows.append([number, f"{number // 2}.0", age, 'sinusrhythmus, "t" abnormal', codes, path])
    _write_table(folder / "ptbxl_database.csv", "ecg_id,patient_id,age,report,scp_codes,filename_hr", rows)


def _comments(made: dict[str, Any]) -> list[str]:
    return [f"Age: {made['age']}", f"Sex: {made['sex']}", f"Dx: {','.join(made['codes'])}", "Rx: Unknown"]


def _georgia(folder: Path, count: int) -> None:
    paths, flaws = [], list[dict[str, Any]]([{"codes": ["426783006"]}, {"age": "NaN"}])
    for made in _with_flaws(_recordings("west", "snomed", count + len(flaws)), flaws):
        number = made["number"]
        paths.append(f"training/georgia/g{number // 1000 + 1}/E{number:05}")
        samples = made["samples"][:, : 2500 if number % 200 == 1 else None]
        style, gain = ("old", 4880) if number % 2 else ("new", 1000)
        write_wfdb(folder / paths[-1], samples, _comments(made), style=style, gain=gain)
    other = "training/cpsc_2018/g1/A0001"  # the release holds other databases too
    write_wfdb(folder / other, samples, _comments(made))
    _write_listings(folder, [other, *paths], lacking=["training/georgia/g1/E99999"])


def _shaoxing(folder: Path, count: int) -> None:
    flaws: list[dict[str, Any]] = [
        {"change": lambda samples: np.where(np.arange(samples.shape[1]) == 7, np.int16(-32768), samples)},
        {"change": np.zeros_like},
        {"codes": ["426783006"]},
        {"age": "NaN"},
        {"age": 0},
        {"sex": "Unknown"},
        {"change": lambda samples: samples * (np.arange(len(samples)) < 6)[:, None]},  # flat leads: eligible
    ]
    # The first two lines ran together, as in JS01052, or with nothing but the line end lost.
    lost = {1: r"\n\S+ \S+ 10", 2: r"\n"}
    paths = []
    for made in _with_flaws(_recordings("north", "snomed", count + len(flaws) - 1), flaws):
        number, group = made["number"], 10 + (made["number"] - 1) // 100
        paths.append(f"WFDBRecords/{group // 10:02}/{group:03}/JS{number:05}")
        write_wfdb(folder / paths[-1], made["samples"], _comments(made), style="old")
        header = folder / f"{paths[-1]}.hea"
        text = re.sub(r"^(\w+)\.mat (\d+ \d+ \d+) .*", r"\1 \2", header.read_text(), count=1)
        header.write_text(re.sub(lost.get(number, "^"), "", text, count=1), newline="\r\n")
    _write_listings(folder, paths)


def _sph(folder: Path, count: int) -> None:
    folder.mkdir(parents=True)
    rows = []
    with tarfile.open(folder / "records.tar.gz", "w:gz", compresslevel=1) as archive:
        for made in _with_flaws(_recordings("south", "aha", count + 1), [{"codes": ["82"]}]):
            number, content = made["number"], io.BytesIO()
            samples = np.tile(made["samples"], 2)[:, : 6500 if number % 4 == 1 else 5000]
            with h5py.File(content, "w") as file:
                file.create_dataset("ecg", data=(samples / 1000).astype(np.float16), compression="gzip")
            member = tarfile.TarInfo(f"records/A{number:05}.h5")
            member.size = len(content.getvalue())
            archive.addfile(member, io.BytesIO(content.getvalue()))
            codes = ";".join(made["codes"]) + "+310" * (number % 2)  # a modifier
            rows.append([f"A{number:05}", codes, f"S{number * 9 // 10:05}", 60, "F", samples.shape[1]])
    _write_table(folder / "metadata.csv", "ECG_ID,AHA_Code,Patient_ID,Age,Sex,N", rows)


def write_mirror(root: Path, recordings: int) -> dict[str, int]:
    """Gives each site's count of eligible recordings. They add up to `recordings`."""
    counts = {site: round(recordings * count / sum(PAPER.values())) for site, count in PAPER.items()}
    counts["shaoxing"] += recordings - sum(counts.values())
    for source, write in {
        "ptbxl_103": _ptbxl,
        "georgia": _georgia,
        "shaoxing": _shaoxing,
        "sph": _sph,
    }.items():
        write(root / TASK.sources[source].path, counts[source.removesuffix("_103")])
    return counts
