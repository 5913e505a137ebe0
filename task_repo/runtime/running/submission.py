"""What a submission is: which files of a folder or an archive reach a worker, and which are refused.

The judge in an image and every command on the host apply this one module.
"""

import codecs
import functools
import hashlib
import json
import os
import stat
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Protocol

from ..faults import Rejected

ENTRY = "model.py"
FOLDER = "solution"
MARK = "FINAL"  # a file of this name marks a run's entry
MAX_DEPTH = 16
SOURCE_SUFFIXES = (".py", ".md")
_CLUTTER = {
    *("__macosx", ".ds_store", "thumbs.db", "desktop.ini", ".idea", ".vscode", ".ipynb_checkpoints"),
    *("__pycache__", ".mypy_cache", ".pytest_cache", ".ruff_cache", ".hypothesis", ".venv"),
    *(".git", ".gitignore", ".gitattributes", ".gitkeep"),
}
_EMPTY_HINT = (
    "the submission is empty. SForge drops archive names that start with './', which is what "
    "`tar -C dir .` writes: pack it with `tar czf submission.tar.gz solution`"
)

Files = dict[str, bytes]  # by name, with `model.py` at the top


class SubmissionLimits(Protocol):
    @property
    def submission_kib(self) -> int: ...
    @property
    def submission_files(self) -> int: ...
    @property
    def source_only(self) -> bool: ...


@dataclass(frozen=True)
class Member:
    """Anything but a folder, in a folder or an archive."""

    name: PurePosixPath
    size: int
    read: Callable[[], bytes]
    regular: bool = True


def refusal(detail: str) -> Rejected:
    return Rejected("loads", "the files are not acceptable", detail, public=True, cause="files")


def is_clutter(name: PurePosixPath) -> bool:
    """What tools leave behind, and names that SForge cannot pass on to `tar` as they are."""
    return any(
        part.lower() in _CLUTTER
        or part.startswith(("._", ".#"))
        or part.endswith((".pyc", "~"))
        or (part != part.strip() or "\\" in part or not part.isprintable())
        for part in name.parts
    )


def _counts(member: Member, limits: SubmissionLimits) -> bool:
    hidden = any(part.startswith(".") for part in member.name.parts)
    unusable = limits.source_only and member.name.suffix.lower() not in SOURCE_SUFFIXES
    only_a_mark = member.name.name == MARK and member.regular and (unusable or not member.size)
    return not (is_clutter(member.name) or (hidden and unusable) or only_a_mark)


def _require_regular(member: Member) -> None:
    if not member.regular:
        raise refusal(f"{str(member.name)!r} is a link or special file; submit regular files only")


def _require_size(size: int, limits: SubmissionLimits) -> None:
    if size > limits.submission_kib << 10:
        raise refusal(f"the files take more than {limits.submission_kib} KiB")


def _entry_point(names: list[PurePosixPath]) -> PurePosixPath:
    """The topmost `model.py`: wrapper folders above it are ignored."""
    if not names:
        raise refusal(_EMPTY_HINT)

    def rank(name: PurePosixPath) -> tuple[int, bool, bool]:
        return len(name.parts), name.parent.name.lower() != FOLDER, name.name != ENTRY

    found = sorted((name for name in names if name.name.lower() == ENTRY), key=rank)
    if not found:
        raise refusal(f"there is no {ENTRY}; put it in {FOLDER}/")
    if len(found) > 1 and rank(found[0]) == rank(found[1]):
        raise refusal(f"{str(found[0])!r} and {str(found[1])!r} could both be the solution; keep one")
    return found[0]


def _as_python_reads_it(name: str, content: bytes) -> bytes:
    """Python reads its own source, in any encoding but the UTF-16 that Windows tools write."""
    if name.lower().endswith(".py") and content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return content.decode("utf-16", errors="replace").encode()
    return content


def select(members: Iterable[Member], limits: SubmissionLimits) -> Files:
    """The files that a worker gets. Raises `Rejected`, whatever the order in which members come."""
    kept: list[Member] = []
    for member in members:
        if _counts(member, limits):
            kept.append(member)
        if len(kept) > limits.submission_files:
            raise refusal(f"it holds more than {limits.submission_files} files")
    in_order = sorted(kept, key=lambda member: member.name)
    for member in in_order:
        _require_regular(member)
        if len(member.name.parts) > MAX_DEPTH:
            raise refusal(f"its files lie more than {MAX_DEPTH} folders deep")
    _require_size(sum(member.size for member in kept), limits)
    entry = _entry_point([member.name for member in in_order])
    inside = {
        m.name: str(m.name.relative_to(entry.parent)) for m in in_order if entry.parent in m.name.parents
    }
    names = inside | {entry: ENTRY}
    folders = {str(folder) for name in names.values() for folder in PurePosixPath(name).parents}
    for name in names.values():
        if name in folders:
            raise refusal(f"{name!r} is both a file and a folder")
        if limits.source_only and not name.lower().endswith(SOURCE_SUFFIXES):
            raise refusal(f"{name!r} is no Python source, and this task takes source only")
    files = {names[m.name]: _as_python_reads_it(m.name.name, m.read()) for m in kept if m.name in names}
    _require_size(sum(map(len, files.values())), limits)
    return dict(sorted(files.items()))


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise refusal(f"{path.name!r} cannot be read: {error.strerror}") from error


def folder_members(folder: Path) -> Iterator[Member]:
    # SForge extracts as root, so even `solution` itself may be a link into the judge's files.
    if folder.is_symlink() or not folder.is_dir():
        raise refusal(f"{folder.name!r} must be a folder, not a link or a file")
    pending = [PurePosixPath()]
    while pending:
        parent = pending.pop()
        try:
            with os.scandir(folder / parent) as entries:
                for entry in entries:
                    name, status = parent / entry.name, entry.stat(follow_symlinks=False)
                    if not stat.S_ISDIR(status.st_mode):
                        read = functools.partial(_read, folder / name)
                        yield Member(name, status.st_size, read, stat.S_ISREG(status.st_mode))
                    elif not is_clutter(name):
                        pending.append(name)
        except OSError as error:
            raise refusal(f"{str(parent)!r} cannot be read: {error.strerror}") from error


def digest(files: Files, refused: str | None = None) -> str:
    """What names a submission, whatever folder or archive it came in."""
    hashes = {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}
    return hashlib.sha256(json.dumps([hashes, refused]).encode()).hexdigest()


def write_files(files: Files, target: Path) -> None:
    for name, content in files.items():
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        (target / name).write_bytes(content)
