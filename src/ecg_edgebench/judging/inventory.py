"""What the cache holds, and clearing it. It may be a shared folder, so only what is plainly ours counts."""

import contextlib
import fcntl
import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from ecg_edgebench import paths
from ecg_edgebench.errors import CannotDo, progress
from ecg_edgebench.files import read_json
from ecg_edgebench.judging import result_cache
from ecg_edgebench.judging.part_folders import MANIFEST, part_folder
from ecg_edgebench.schema import Stored
from ecg_edgebench.task import sources
from ecg_edgebench.task.loading import task_with_id

Kind = Literal["part", "stale", "downloads", "results"]
_PART = re.compile(r"(?P<name>.+)-[0-9a-f]{16}(\.[0-9a-f]{8})?")
_RESULT = re.compile(r"[0-9a-f]{64}\.json")
_DOWNLOADS, _UNFINISHED = ".downloads", ".unfinished"  # runtime/prepare.py makes them
_CLAIMS = f"{_DOWNLOADS}/.needed-by"


class Entry(Stored):
    task: str
    kind: Kind
    path: str
    bytes: int


class Inventory(Stored):
    """What `cache --json` prints."""

    format: int = 1
    folder: str
    bytes: int
    entries: list[Entry]
    cleared: list[Entry]


def _folders(parent: Path) -> list[Path]:
    """None that is a link, another user's or closed."""
    try:
        inside = sorted(path for path in parent.iterdir() if path.is_dir() and not path.is_symlink())
        return [path for path in inside if path.stat().st_uid == os.geteuid()]
    except OSError:
        return []


def _part_files(folder: Path) -> list[Path]:
    """Empty unless it is a prepared part."""
    with contextlib.suppress(CannotDo, OSError):
        manifest = read_json(folder / MANIFEST) if _PART.fullmatch(folder.name) else {}
        if {"format", "sha256", "info"} <= manifest.keys() and isinstance(
            arrays := manifest.get("arrays"), dict
        ):
            ours = {f"{name}.npy" for name in arrays}
            return [*(file for file in folder.iterdir() if file.name in ours), folder / MANIFEST]
    return []


def _files(folder: Path, kind: Kind) -> list[Path]:
    if folder.name in (_DOWNLOADS, _UNFINISHED):
        return [Path(parent, name) for parent, _, names in os.walk(folder) for name in names]
    if kind == "results":
        return [file for file in folder.iterdir() if _RESULT.fullmatch(file.name)]
    return _part_files(folder)


def _stale(repo: paths.Repo, home: Path, parts: list[Path]) -> set[Path]:
    """Those that the task no longer leads to. Of a task that is not at hand, nothing is known to be stale."""
    try:
        task = task_with_id(repo, home.name)
    except CannotDo:
        progress(f"warning: {home.name} does not load, so none of its parts counts as stale")
        return set()
    if task is None:
        return set()
    code = sources.all_code(task)
    current = {name: part_folder(task, part, code, home) for name, part in task.parts.items()}
    # An unpinned part may have taken hours, and only be from another mirror than today's.
    spared = {name for name, part in task.parts.items() if part.unpinned and not current[name].exists()}
    return {
        part for part in parts if part not in current.values() and part.name.rpartition("-")[0] not in spared
    }


def _found(repo: paths.Repo) -> Iterator[tuple[str, Kind, Path]]:
    cache = paths.cache_folder()
    for home in _folders(cache):
        if home.name == result_cache.FOLDER:
            yield from ((f.name, "results", f) for f in _folders(home) if _files(f, "results"))
            continue
        inside = _folders(home)
        parts = [folder for folder in inside if _part_files(folder)]
        if not (parts or (inside and os.path.isdir(home / _CLAIMS))):
            continue
        stale = _stale(repo, home, parts)
        yield from ((home.name, "stale" if part in stale else "part", part) for part in parts)
        if home / _DOWNLOADS in inside:
            yield home.name, "downloads", home / _DOWNLOADS
        if home / _UNFINISHED in inside:
            yield home.name, "stale", home / _UNFINISHED


def _size(files: list[Path]) -> int:
    total = 0
    for file in files:
        with contextlib.suppress(FileNotFoundError):  # a build is at work
            total += file.lstat().st_size
    return total


def _remove(folder: Path, kind: Kind) -> None:
    if folder.name in (_DOWNLOADS, _UNFINISHED):
        shutil.rmtree(folder)
        return
    for file in _files(folder, kind):
        file.unlink()
    with contextlib.suppress(OSError):  # somebody's own file lies in it
        folder.rmdir()


def _clear(entries: list[Entry]) -> None:
    with contextlib.ExitStack() as locks:
        for home in {Path(entry.path).parent for entry in entries}:
            lock = os.open(home, os.O_RDONLY)
            locks.callback(os.close, lock)
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)  # a build holds it
            except BlockingIOError:
                raise CannotDo(f"Data is being prepared in {home}. Clear it when that has ended.") from None
        for entry in entries:
            _remove(Path(entry.path), entry.kind)


def take(repo: paths.Repo, clear: str | None = None) -> Inventory:
    """`clear` is a kind of entry to remove first, or `all`."""
    entries = [
        Entry(task=task, kind=kind, path=str(folder), bytes=_size(_files(folder, kind)))
        for task, kind, folder in _found(repo)
    ]
    cleared = [entry for entry in entries if clear in (entry.kind, "all")]
    _clear(cleared)
    kept = [entry for entry in entries if entry not in cleared]
    total = sum(entry.bytes for entry in kept)
    return Inventory(folder=str(paths.cache_folder()), bytes=total, entries=kept, cleared=cleared)
