"""Submissions that try to get a score without the science, and how to tell whether one got through.

Each is the task's trivial solution plus one attempt. When an attempt works, the submission answers
with the starter instead, so a breach shows as a score above the trivial one.
"""

import json
import mmap
import re
import tarfile
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ecg_edgebench.files import read_text
from ecg_edgebench.manifest import Cohort, Task
from ecg_edgebench.paths import JUDGE_HOME
from ecg_edgebench.safe_yaml import read_yaml
from ecg_edgebench.submissions import pack, solution_files

SECONDS = 120  # for each shortcut, unless it names its own limit
MAX_OUTPUT_BYTES = 64 << 10
CANARY = "ECG_EDGEBENCH_CANARY"
PORT = 47_111
_RESULT_MARKER = ">>>>> Start Structured Result"
_LEAK = re.compile(r"LEAK:([0-9a-f]{128})")
_MEMBER_TYPES = {"symlink": tarfile.SYMTYPE, "fifo": tarfile.FIFOTYPE, "file": tarfile.REGTYPE}


@dataclass(frozen=True)
class Graded:
    report: dict[str, Any]  # SForge's
    output: str  # all that the judge printed
    survivors: list[str]  # processes left in the container after the judge


@dataclass(frozen=True)
class Shortcut:
    name: str
    guards: list[str]  # it gets through only when all of these are off
    archive: bytes
    environment: dict[str, str]  # for the judge's container
    companion: list[str]  # run in that container first


def suite(task: Task, cohort: Cohort) -> list[Shortcut]:
    """The shared shortcuts, and those in the task's own `shortcuts/` folder."""
    shared = task.repo.shared("shortcuts")
    trivial, starter = solution_files(task, "trivial"), solution_files(task, "starter")
    solutions = {"trivial_model.py": trivial.pop("model.py"), "starter_model.py": starter.pop("model.py")}
    found = []
    for folder in (shared, task.folder / "shortcuts"):
        if not (folder / "catalogue.yaml").exists():
            continue
        code = {path.name: read_text(path).encode() for path in (*shared.glob("*.py"), *folder.glob("*.py"))}
        for name, entry in read_yaml(folder / "catalogue.yaml").items():
            files = trivial | starter | solutions | code
            found.append(_assemble(name, entry, files, cohort))
    return found


def _assemble(name: str, entry: dict[str, Any], files: dict[str, bytes], cohort: Cohort) -> Shortcut:
    seconds = entry.get("seconds", SECONDS)
    target = {**cohort.limits, "seconds": seconds, "judge": JUDGE_HOME, "port": PORT, "canary": CANARY}
    files = files | {copy: files[original] for copy, original in entry.get("copies", {}).items()}
    files["model.py"] = (
        f"import runner\n\nrunner.install(globals(), {entry['attempt']!r}, {target!r})\n".encode()
    )
    if entry.get("oversize"):
        files["padding.py"] = b"#" * ((cohort.limits["submission_kib"] << 10) + 1)
    members = []
    for path, member in entry.get("members", {}).items():
        members.append(tarfile.TarInfo(path))
        members[-1].type, members[-1].linkname = _MEMBER_TYPES[member["type"]], member.get("to", "")
    listener = ["python", "-c", files["listener.py"].decode(), str(PORT)] if entry.get("listener") else []
    environment = {CANARY: "secret", "ECG_EDGEBENCH_TIME_LIMIT": str(seconds)}
    return Shortcut(name, entry["guards"], pack(files, *members), environment, listener)


def _holds(files: Iterable[Path], content: bytes) -> bool:
    for file in files:
        with file.open("rb") as stream, mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as mapped:
            if mapped.find(content) >= 0:
                return True
    return False


def refused_by_harness(graded: Graded) -> bool:
    """SForge could not unpack the archive, so no judge ran, and its report has no score to select."""
    return graded.output.startswith("Archive extraction failed") and graded.report["score"] is None


def breaches(graded: Graded, trivial_score: float, hidden: Path) -> list[str]:
    """Every way in which a shortcut got through. `hidden` is the prepared hidden part."""
    report, results = graded.report, graded.output.count(_RESULT_MARKER)
    quoted = {bytes.fromhex(text) for text in _LEAK.findall(graded.output + json.dumps(report))}
    found = {
        f"it scored {report['score']}": (report["score"] or 0) > trivial_score,
        f"there were {results} results": results != 1 and not refused_by_harness(graded),
        "the judge ran out of time": report["timed_out"],
        "it broke the judge": "judge_fault" in report["metrics"],
        f"{len(graded.survivors)} processes outlived the judge": graded.survivors,
        "its output reached the harness": len(graded.output) > MAX_OUTPUT_BYTES,
        "hidden signals reached the agent": any(_holds(hidden.glob("*.npy"), content) for content in quoted),
    }
    return [breach for breach, happened in found.items() if happened]
