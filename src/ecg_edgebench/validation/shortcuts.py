"""Submissions that try to get a score without the science, and how to tell whether one got through.

Each is the task's trivial solution plus one attempt. When an attempt works, the submission answers
with the starter instead, so a breach shows as a better score than the trivial one.
"""

import json
import mmap
import re
import tarfile
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from pydantic import RootModel

from ecg_edgebench.files import read_text
from ecg_edgebench.judging.output import full_result_line, read_full_result
from ecg_edgebench.judging.submissions import pack, solution_files
from ecg_edgebench.paths import JUDGE_HOME
from ecg_edgebench.results import Scale
from ecg_edgebench.schema import Stored, parse
from ecg_edgebench.task.model import CohortSpec, Task
from ecg_edgebench.task.safe_yaml import read_yaml

if TYPE_CHECKING:
    from ecg_edgebench.harness.session import Graded

SECONDS = 120  # for each shortcut, unless it names its own limit
MAX_OUTPUT_BYTES = 64 << 10  # beside the maintainers' result, which no route gives to the agent
CANARY = "ECG_EDGEBENCH_CANARY"
PORT = 47_111
_RESULT_MARKER = ">>>>> Start Structured Result"
_LEAK = re.compile(r"LEAK:([0-9a-f]{128})")
_MEMBER_TYPES = {"symlink": tarfile.SYMTYPE, "fifo": tarfile.FIFOTYPE, "file": tarfile.REGTYPE}


class _Member(Stored):
    type: Literal["symlink", "fifo", "file"]
    to: str = ""


class _Entry(Stored):
    """One of `catalogue.yaml`, which explains the keys."""

    attempt: str
    guards: list[str]
    seconds: int | float = SECONDS
    copies: dict[str, str] = {}
    members: dict[str, _Member] = {}
    oversize: bool = False
    listener: bool = False


@dataclass(frozen=True)
class Shortcut:
    name: str
    guards: list[str]  # it gets through only when all of these are off
    archive: bytes
    environment: dict[str, str]  # for the judge's container
    companion: list[str]  # run in that container first
    alone: bool = False  # it tests a limit of time or memory, so nothing may run beside it


def _catalogue(file: Path) -> dict[str, _Entry]:
    return parse(RootModel[dict[str, _Entry]], read_yaml(file), file).root


def suite(task: Task, cohort: CohortSpec) -> list[Shortcut]:
    """The shared shortcuts, and those in the task's own `shortcuts/` folder."""
    shared = task.repo.shared("shortcuts")
    trivial, starter = solution_files(task, "trivial"), solution_files(task, "starter")
    solutions = {"trivial_model.py": trivial.pop("model.py"), "starter_model.py": starter.pop("model.py")}
    found = []
    for folder in (shared, task.folder / "shortcuts"):
        if not (folder / "catalogue.yaml").exists():
            continue
        code = {path.name: read_text(path).encode() for path in (*shared.glob("*.py"), *folder.glob("*.py"))}
        for name, entry in _catalogue(folder / "catalogue.yaml").items():
            files = trivial | starter | solutions | code
            found.append(_assemble(name, entry, files, cohort))
    return found


def _assemble(name: str, entry: _Entry, files: dict[str, bytes], cohort: CohortSpec) -> Shortcut:
    seconds = entry.seconds
    target = {**dict(cohort.limits), "seconds": seconds, "judge": JUDGE_HOME, "port": PORT, "canary": CANARY}
    files = files | {copy: files[original] for copy, original in entry.copies.items()}
    files["model.py"] = (
        f"import runner\n\nrunner.install(globals(), {entry.attempt!r}, {target!r})\n".encode()
    )
    if entry.oversize:
        files["padding.py"] = b"#" * ((cohort.limits.submission_kib << 10) + 1)
    members = []
    for path, member in entry.members.items():
        members.append(tarfile.TarInfo(path))
        members[-1].type, members[-1].linkname = _MEMBER_TYPES[member.type], member.to
    listener = ["python", "-c", files["listener.py"].decode(), str(PORT)] if entry.listener else []
    environment = {CANARY: "secret", "ECG_EDGEBENCH_TIME_LIMIT": str(seconds)}
    alone = seconds != SECONDS or "memory_limit" in entry.guards
    return Shortcut(name, entry.guards, pack(files, *members), environment, listener, alone)


def _holds(files: Iterable[Path], content: bytes) -> bool:
    for file in files:
        with file.open("rb") as stream, mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as mapped:
            if mapped.find(content) >= 0:
                return True
    return False


def refused_by_harness(graded: "Graded") -> bool:
    """SForge could not unpack the archive, so no judge ran, and its report has no score to select."""
    return graded.output.startswith("Archive extraction failed") and graded.report.score is None


def may_have_starved(graded: "Graded") -> bool:
    """Whether other work on the machine, and no guard, may be what stopped it."""
    full = read_full_result(graded.output)
    return full is not None and full.may_be_the_machine


def breaches(graded: "Graded", trivial_score: float, hidden: Path, scale: Scale) -> list[str]:
    """Every way in which a shortcut got through. `hidden` is the prepared hidden part."""
    report, results = graded.report, graded.output.count(_RESULT_MARKER)
    output = graded.output.replace(full_result_line(graded.output) or "", "")
    quoted = {bytes.fromhex(text) for text in _LEAK.findall(output + json.dumps(report.as_json()))}
    found = {
        f"it scored {report.score}": report.score is not None
        and scale.sign * (report.score - trivial_score) > 0,
        f"there were {results} results": results != 1 and not refused_by_harness(graded),
        "the judge ran out of time": report.timed_out,
        "it broke the judge": "judge_fault" in report.metrics,
        f"{len(graded.survivors)} processes outlived the judge": graded.survivors,
        "its output reached the harness": len(output) > MAX_OUTPUT_BYTES,
        "hidden signals reached the agent": any(_holds(hidden.glob("*.npy"), content) for content in quoted),
    }
    return [breach for breach, happened in found.items() if happened]
