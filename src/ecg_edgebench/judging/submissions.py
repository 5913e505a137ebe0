"""From what a user names as a submission to its files, by the rules that the judge's image applies too."""

import io
import tarfile
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath

from ecg_edgebench.errors import CannotDo
from ecg_edgebench.judging.archive import as_sforge_reads_it, open_archive
from ecg_edgebench.paths import child
from ecg_edgebench.shared import faults
from ecg_edgebench.shared import submission as rules
from ecg_edgebench.task.model import Task
from ecg_edgebench.task.spec import LimitKeys


@dataclass(frozen=True)
class Submission:
    name: str  # as the user gave it
    files: dict[str, bytes]  # exactly what a worker gets
    refusal: str | None = None  # why it gets nothing

    @cached_property
    def sha256(self) -> str:
        return rules.digest(self.files, self.refusal)


def locate(task: Task, name: str | Path) -> Path:
    """A bare name of one of the task's solutions means that solution; write ./NAME for a path."""
    if isinstance(name, str) and name.lower() in task.solutions:
        return task.solutions[name.lower()]
    path = Path(name).expanduser()
    if not name or not (path.is_dir() or path.is_file()):
        raise CannotDo(
            f"There is no submission {str(name)!r}. Give a folder, .tar.gz, .zip or .py file, "
            f"or one of: {', '.join(task.solutions)}."
        )
    return path.resolve()


def _single_file(task: Task, source: Path) -> Iterable[rules.Member]:
    """It is the `model.py`. One of the task's own also gets the modules that those share."""
    shared = child(source.parent, "shared")
    if source.parent == task.folder / "solutions" and shared.is_dir():
        yield from (member for member in rules.folder_members(shared) if str(member.name) != rules.ENTRY)
    yield rules.Member(PurePosixPath(rules.ENTRY), source.stat().st_size, source.read_bytes)


def _files(task: Task, source: Path, limits: LimitKeys) -> dict[str, bytes]:
    if source.is_dir():
        inner = source / rules.FOLDER  # a whole workspace
        folder = inner if inner.is_dir() and not any(source.glob("[mM]odel.py")) else source
        return rules.select(rules.folder_members(folder), limits)
    if source.suffix.lower() == ".py":
        return rules.select(_single_file(task, source), limits)
    with source.open("rb") as stream, open_archive(stream, limits.submission_kib << 10) as listed:
        return rules.select(as_sforge_reads_it(listed), limits)


def read_submission(task: Task, name: str | Path, limits: LimitKeys | None = None) -> Submission:
    """The one way in which any command gets a submission. By default, under the official limits."""
    try:
        return Submission(str(name), _files(task, locate(task, name), limits or task.official.limits))
    except faults.Rejected as rejected:
        return Submission(str(name), {}, rejected.detail)


def is_marked(archive: Path, limits: LimitKeys) -> bool:
    """Whether it holds the file by which an agent marks its entry."""
    try:
        with archive.open("rb") as stream, open_archive(stream, limits.submission_kib << 10) as listed:
            return any(name == f"{rules.FOLDER}/{rules.MARK}" for name, _ in listed)
    except (faults.Rejected, OSError):
        return False


def require_solution(task: Task, name: str) -> Submission:
    if name not in task.solutions:
        raise CannotDo(f"{task.id} has no solution {name!r}. Add solutions/{name}.py to the task.")
    if (found := read_submission(task, name)).refusal:
        raise CannotDo(f"The solution {name} of {task.id} is not acceptable: {found.refusal}.")
    return found


def solution_files(task: Task, name: str) -> dict[str, bytes]:
    return require_solution(task, name).files


def pack(files: dict[str, bytes], *extra: tarfile.TarInfo) -> bytes:
    """An archive as SForge takes it: every name starts with `solution/`."""
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz", compresslevel=1) as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(f"{rules.FOLDER}/{name}")
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
        for member in extra:
            archive.addfile(member)
    return buffer.getvalue()
