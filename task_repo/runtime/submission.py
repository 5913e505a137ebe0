"""Check a submitted folder and make the clean copy that workers get."""

import codecs
import os
import stat
from pathlib import Path, PurePosixPath

from runtime.faults import Rejected
from runtime.settings import Limits

ENTRY = "model.py"
MAX_DEPTH = 16
_CLUTTER = {"__macosx", "__pycache__", ".ds_store", ".git", ".ipynb_checkpoints", "thumbs.db", "desktop.ini"}
_EMPTY_HINT = (
    "the submission is empty. SForge drops archive names that start with './', which is what "
    "`tar -C dir .` writes: pack it with `tar czf submission.tar.gz solution`"
)


def _refuse(detail: str) -> Rejected:
    return Rejected("loads", "the files are not acceptable", detail, public=True)


def copy_clean(folder: Path, target: Path, limits: Limits) -> None:
    files = _regular_files(folder, limits)
    entry = _entry_point(files)
    for name in files:
        if not name.is_relative_to(entry.parent):
            continue
        content = _read(folder / name)
        if limits.source_only and name.suffix.lower() not in (".py", ".md"):
            raise _refuse(f"{str(name)!r} is no Python source, and this task takes source only")
        if name.suffix.lower() == ".py" and content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            content = content.decode("utf-16", errors="replace").encode()
        copy = target / (ENTRY if name == entry else name.relative_to(entry.parent))
        try:
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_bytes(content)
        except (FileExistsError, IsADirectoryError, NotADirectoryError) as error:
            raise _refuse(f"{ENTRY} is both a file and a folder") from error


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise _refuse(f"{path.name!r} cannot be read: {error.strerror}") from error


def _regular_files(folder: Path, limits: Limits) -> list[PurePosixPath]:
    # SForge extracts as root, so even `solution` itself may be a link into the judge's files.
    if folder.is_symlink() or not folder.is_dir():
        raise _refuse(f"{folder.name!r} must be a folder, not a link or a file")
    files: list[PurePosixPath] = []
    pending, size, folders = [PurePosixPath()], 0, 0
    while pending:
        parent = pending.pop()
        try:
            with os.scandir(folder / parent) as entries:
                for entry in entries:
                    if entry.name.lower() in _CLUTTER or entry.name.startswith("._"):
                        continue
                    name, status = parent / entry.name, entry.stat(follow_symlinks=False)
                    if stat.S_ISDIR(status.st_mode):
                        pending.append(name)
                        folders += 1
                    elif stat.S_ISREG(status.st_mode):
                        files.append(name)
                        size += status.st_size
                    else:
                        raise _refuse(f"{str(name)!r} is a link or special file; submit regular files only")
                    if max(len(files), folders) > limits.submission_files or len(name.parts) > MAX_DEPTH:
                        raise _refuse(f"at most {limits.submission_files} files, {MAX_DEPTH} folders deep")
                    if size > limits.submission_kib << 10:
                        raise _refuse(f"the files take more than {limits.submission_kib} KiB")
        except OSError as error:
            raise _refuse(f"{str(parent)!r} cannot be read: {error.strerror}") from error
    return sorted(files)


def _entry_point(files: list[PurePosixPath]) -> PurePosixPath:
    """The topmost `model.py`: wrapper folders above it are ignored."""
    if not files:
        raise _refuse(_EMPTY_HINT)

    def rank(name: PurePosixPath) -> tuple[int, bool, bool]:
        return len(name.parts), name.parent.name.lower() != "solution", name.name != ENTRY

    found = sorted((name for name in files if name.name.lower() == ENTRY), key=rank)
    if not found:
        raise _refuse(f"there is no {ENTRY}; put it in solution/")
    if len(found) > 1 and rank(found[0]) == rank(found[1]):
        raise _refuse(f"{str(found[0])!r} and {str(found[1])!r} could both be the solution; keep one")
    return found[0]
