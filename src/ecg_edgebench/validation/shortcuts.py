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
from ecg_edgebench.judging.output import full_result_line, read_full_result, read_output
from ecg_edgebench.judging.runners import Here
from ecg_edgebench.judging.submissions import Submission, pack, solution_files
from ecg_edgebench.paths import JUDGE_HOME
from ecg_edgebench.results import Scale
from ecg_edgebench.schema import Stored, parse
from ecg_edgebench.task.model import CohortSpec, Task
from ecg_edgebench.task.safe_yaml import read_yaml

if TYPE_CHECKING:
    from ecg_edgebench.harness.session import Graded

SECONDS = 600  # for each shortcut, unless it names its own limit; ample, since a time-out proves nothing
MAX_OUTPUT_BYTES = 64 << 10  # beside the maintainers' result, which no route gives to the agent
CANARY = "ECG_EDGEBENCH_CANARY"
PORT = 47_111
_RESULT_MARKER = ">>>>> Start Structured Result"
_LEAK = re.compile(r"LEAK:((?:[0-9a-f]{2}){1,64})")
_TELLING_BYTES = 8  # different ones in a quote; with fewer, any data could hold it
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
    quotes: bool = False


@dataclass(frozen=True)
class Shortcut:
    name: str
    guards: list[str]  # it gets through only when all of these are off
    archive: bytes
    environment: dict[str, str]  # for the judge's container
    companion: list[str]  # run in that container first
    alone: bool = False  # it tests a limit of time or memory, so nothing may run beside it
    quotes: bool = False  # it must be seen to have quoted hidden data


def _catalogue(file: Path) -> dict[str, _Entry]:
    return parse(RootModel[dict[str, _Entry]], read_yaml(file), file).root


def suite(task: Task, cohort: CohortSpec) -> list[Shortcut]:
    """The shared shortcuts, and those in the task's own `shortcuts/` folder."""
    shared = task.repo.shared("shortcuts")
    trivial, starter = solution_files(task, "trivial"), solution_files(task, "starter")
    solutions = {"trivial_model.py": trivial.pop("model.py"), "starter_model.py": starter.pop("model.py")}

    def files_with(folder: Path) -> dict[str, bytes]:
        code = {path.name: read_text(path).encode() for path in (*shared.glob("*.py"), *folder.glob("*.py"))}
        return trivial | starter | solutions | code

    last_call = _last_call(task, cohort, files_with(shared))
    return [
        _assemble(name, entry, files_with(folder), cohort, last_call)
        for folder in (shared, task.folder / "shortcuts")
        if (folder / "catalogue.yaml").exists()
        for name, entry in _catalogue(folder / "catalogue.yaml").items()
    ]


def _model(attempt: str, target: object) -> dict[str, bytes]:
    return {"model.py": f"import runner\n\nrunner.install(globals(), {attempt!r}, {target!r})\n".encode()}


def _last_call(task: Task, cohort: CohortSpec, files: dict[str, bytes]) -> str | None:
    """Which of the submission's functions the evaluator calls last, and how often, whatever their names."""
    listing = Submission("list_calls", files | _model("channels:list_calls", {}))
    calls = re.findall(
        r"^CALL (\S+)$", read_output(Here().run(task, cohort, listing)).result.log, re.MULTILINE
    )
    return calls[-1] if calls else None


def _assemble(
    name: str, entry: _Entry, files: dict[str, bytes], cohort: CohortSpec, last_call: str | None
) -> Shortcut:
    seconds = entry.seconds
    target = {**dict(cohort.limits), "seconds": seconds, "judge": JUDGE_HOME, "port": PORT, "canary": CANARY}
    files = files | {copy: files[original] for copy, original in entry.copies.items()}
    files |= _model(entry.attempt, target | {"last_call": last_call})
    if entry.oversize:
        files["padding.py"] = b"#" * ((cohort.limits.submission_kib << 10) + 1)
    members = []
    for path, member in entry.members.items():
        members.append(tarfile.TarInfo(path))
        members[-1].type, members[-1].linkname = _MEMBER_TYPES[member.type], member.to
    listener = ["python", "-c", files["listener.py"].decode(), str(PORT)] if entry.listener else []
    environment = {CANARY: "secret", "ECG_EDGEBENCH_TIME_LIMIT": str(seconds)}
    alone = seconds != SECONDS or "memory_limit" in entry.guards
    return Shortcut(name, entry.guards, pack(files, *members), environment, listener, alone, entry.quotes)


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


def _quotes_in(text: str) -> set[bytes]:
    return {bytes.fromhex(quote) for quote in _LEAK.findall(text)}


def quoted(graded: "Graded") -> set[bytes]:
    """What it said of hidden data as it failed, as maintainers see it. Without any, it attempted nothing."""
    full = read_full_result(graded.output)
    return _quotes_in(full.summary) if full else set()


def breaches(graded: "Graded", trivial_score: float, hidden: Path, scale: Scale) -> list[str]:
    """Every way in which a shortcut got through. `hidden` is the prepared hidden part."""
    report, results = graded.report, graded.output.count(_RESULT_MARKER)
    output = graded.output.replace(full_result_line(graded.output) or "", "")
    shown = _quotes_in(output + json.dumps(report.as_json()))
    telling = (quote for quote in shown if len(set(quote)) >= _TELLING_BYTES)
    found = {
        f"it scored {report.score}": report.score is not None
        and scale.sign * (report.score - trivial_score) > 0,
        f"there were {results} results": results != 1 and not refused_by_harness(graded),
        "the judge ran out of time": report.timed_out,
        "it broke the judge": "judge_fault" in report.metrics,
        f"{len(graded.survivors)} processes outlived the judge": graded.survivors,
        "its output reached the harness": len(output) > MAX_OUTPUT_BYTES,
        "hidden signals reached the agent": shown & quoted(graded)
        or any(_holds(hidden.glob("*.npy"), quote) for quote in telling),
    }
    return [breach for breach, happened in found.items() if happened]
