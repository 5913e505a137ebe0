"""From what a user names as a submission to a folder that the judge can read."""

import io
import shutil
import tarfile
from pathlib import Path
from typing import Any

from ecg_edgebench.archive import BadArchive, unpack
from ecg_edgebench.bundle import source_files
from ecg_edgebench.errors import CannotDo
from ecg_edgebench.files import temporary_folder
from ecg_edgebench.manifest import DEFAULT_LIMITS, Task
from ecg_edgebench.paths import child

CLUTTER_BYTES = 8 << 20  # an archive's room for caches and metadata; the judge applies the exact limits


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


def lay_out(task: Task, source: Path, scratch: Path, limits: dict[str, Any]) -> Path:
    """The submission as a folder, made under `scratch` if it is not one yet. May raise `BadArchive`."""
    if source.is_dir():
        inner = source / "solution"  # a whole workspace
        return inner if inner.is_dir() and not any(source.glob("[mM]odel.py")) else source
    folder = scratch / "solution"
    folder.mkdir()
    if source.suffix.lower() == ".py":
        if source.parent == task.folder / "solutions":
            for module in source_files(child(source.parent, "shared")):
                shutil.copyfile(module, folder / module.name)
        with source.open("rb") as stream:  # one byte too many is enough for the judge to refuse it
            (folder / "model.py").write_bytes(stream.read((limits["submission_kib"] << 10) + 1))
    else:
        _unpack(source, folder, limits)
    return folder


def _unpack(archive: Path, folder: Path, limits: dict[str, Any], prefix: str = "") -> None:
    max_bytes = (limits["submission_kib"] << 10) + CLUTTER_BYTES
    with archive.open("rb") as stream:
        unpack(stream, folder, max_bytes, 3 * limits["submission_files"], prefix)


def as_sforge_saw_it(archive: Path, folder: Path, limits: dict[str, Any]) -> Path:
    """Only the names that SForge lets through. Any other could be a decoy, meant for the audit alone."""
    try:
        _unpack(archive, folder, limits, "solution/")
    except BadArchive:
        return archive  # the judge then refuses it, and says why
    return folder if folder.exists() else archive


def read_files(task: Task, name: str, limits: dict[str, Any]) -> dict[str, bytes]:
    """For a submission that is known to be acceptable."""
    with temporary_folder() as scratch:
        folder = lay_out(task, locate(task, name), scratch, limits)
        return {path.relative_to(folder).as_posix(): path.read_bytes() for path in source_files(folder)}


def solution_files(task: Task, name: str) -> dict[str, bytes]:
    if name not in task.solutions:
        raise CannotDo(f"{task.id} has no solution {name!r}. Add solutions/{name}.py to the task.")
    return read_files(task, name, DEFAULT_LIMITS)


def pack(files: dict[str, bytes], *extra: tarfile.TarInfo) -> bytes:
    """An archive as SForge takes it: every name starts with `solution/`."""
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(f"solution/{name}")
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
        for member in extra:
            archive.addfile(member)
    return buffer.getvalue()
