"""Writing a board's folder. Only files that an earlier board left, unchanged, are replaced or removed."""

import contextlib
import hashlib
import os
import re
import shutil
from collections.abc import Iterable
from pathlib import Path, PurePosixPath
from typing import Literal

from ecg_edgebench.errors import CannotDo
from ecg_edgebench.files import read_json, sha256, to_json, write_atomically, write_tree
from ecg_edgebench.results.board import ENTRIES
from ecg_edgebench.schema import Stored, read_stored

LEDGER = ".board.json"
_FIRST_BOARDS = r"index\.html|leaderboard\.(json|md|tex|csv)|(overall|runs|differences)\.csv|overall\.svg"
_WRITTEN_TOGETHER = 60  # seconds


class Ledger(Stored):
    format: Literal[1] = 1
    files: dict[str, list[str]]  # each with its SHA-256, and while it is being replaced, with both


def _digest(file: Path) -> str | None:
    if file.is_symlink() or not file.is_file():
        return None
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def _without_ledger(folder: Path) -> list[Path]:
    """Boards once had none. Their files have known names, and were written at one moment."""
    try:
        content = read_json(stored := folder / "leaderboard.json")
    except CannotDo:
        return []
    if content.get("kind") != "leaderboard" or not isinstance(tasks := content.get("tasks"), dict):
        return []
    figures = {f"{task}-{kind}.svg" for task in tasks for kind in ("final", "feedback")}
    named = (
        file for file in folder.iterdir() if file.name in figures or re.fullmatch(_FIRST_BOARDS, file.name)
    )
    together = [f for f in named if abs(f.lstat().st_mtime - stored.stat().st_mtime) < _WRITTEN_TOGETHER]
    archives = [
        file for file in folder.glob(f"{ENTRIES}/*") if re.fullmatch(r"[0-9a-f]{64}\.tar\.gz", file.name)
    ]
    return together + archives if len(together) > 1 else []  # alone, it is what `--json >` left


def _ours(folder: Path) -> dict[str, str]:
    """The earlier board's files that are as it left them, with their digests."""
    if not (folder / LEDGER).is_file():
        found = {file.relative_to(folder).as_posix(): _digest(file) for file in _without_ledger(folder)}
        return {name: digest for name, digest in found.items() if digest}
    listed = read_stored(Ledger, folder / LEDGER).files
    inside = (name for name in listed if not name.startswith("/") and ".." not in PurePosixPath(name).parts)
    return {name: digest for name in inside if (digest := _digest(folder / name)) and digest in listed[name]}


def _holds_something(file: Path) -> bool:
    """A shell's `>` has made an empty file before the command starts."""
    return os.path.lexists(file) and file.lstat().st_size > 0


def require_room(folder: Path, names: Iterable[str]) -> dict[str, str]:
    """Gives the earlier board's files."""
    ours = _ours(folder)
    if taken := next((name for name in names if name not in ours and _holds_something(folder / name)), None):
        raise CannotDo(
            f"{folder / taken} is in the board's way: no board wrote it, or it was edited since. "
            "Move it, or give --out another folder."
        )
    return ours


def _record(folder: Path, *states: dict[str, str]) -> None:
    names = sorted({name for state in states for name in state})
    files = {name: [state[name] for state in states if name in state] for name in names}
    write_atomically(folder / LEDGER, to_json(Ledger(files=files).as_json()))


def write_board(folder: Path, files: Iterable[tuple[str, bytes]]) -> None:
    """Nothing is replaced until all is written, so a failure leaves the earlier board whole."""
    staging, new = folder / f".{os.getpid()}.partial", {}
    try:
        for name, content in files:
            write_tree(staging, {name: content})
            new[name] = sha256(content)
        earlier = require_room(folder, new)
        _record(folder, earlier, new)
        for name in new:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (staging / name).replace(folder / name)
    finally:
        shutil.rmtree(staging, ignore_errors=True)
    for name in earlier.keys() - new.keys():
        (folder / name).unlink()
        with contextlib.suppress(OSError):  # only an empty one goes
            (folder / name).parent.rmdir()
    _record(folder, new)
