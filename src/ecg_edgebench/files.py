"""Reading text as people save it, and writing without ever leaving half a file."""

import contextlib
import errno
import hashlib
import json
import os
import shutil
import tempfile
import threading
from collections.abc import Iterator, Mapping
from pathlib import Path

import webencodings
from pydantic import JsonValue

from ecg_edgebench.errors import CannotDo

MAX_TEXT_BYTES = 4 << 20
MAX_JSON_BYTES = 256 << 20
DISK_FULL = (errno.ENOSPC, errno.EDQUOT)

Json = dict[str, JsonValue]  # only for what is a task's or another program's own; ours have models


def sha256(content: bytes | str) -> str:
    return hashlib.sha256(content.encode() if isinstance(content, str) else content).hexdigest()


def _read_bytes(path: Path, limit: int) -> bytes:
    if not path.is_file():
        raise CannotDo(f"There is no file {path}. Check the path, or create the file.")
    if path.stat().st_size > limit:
        raise CannotDo(f"{path} is larger than the limit of {limit >> 10} KiB. Make it smaller.")
    return path.read_bytes()


def read_text(path: Path, limit: int = MAX_TEXT_BYTES) -> str:
    """The same string whether the file has a BOM, CRLF or no last newline."""
    try:
        text: str = webencodings.decode(_read_bytes(path, limit), "utf-8", "strict")[0]
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise CannotDo(f"{path}, line {line}: this is not UTF-8 text. Save it as UTF-8.") from error
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    return text if text.endswith("\n") or not text else text + "\n"


def read_json(path: Path) -> Json:
    """A JSON object. Duplicate keys and NaN, which `json` lets through, are errors."""

    def unique(pairs: list[tuple[str, JsonValue]]) -> Json:
        found: Json = {}
        for key, value in pairs:
            if key in found:
                raise ValueError(f"the key {key!r} stands twice")
            found[key] = value
        return found

    def refuse(constant: str) -> None:
        raise ValueError(f"{constant} is no JSON number")

    try:
        content = json.loads(
            _read_bytes(path, MAX_JSON_BYTES), object_pairs_hook=unique, parse_constant=refuse
        )
    except (ValueError, RecursionError) as error:
        raise CannotDo(f"{path} is not valid JSON: {error}. Restore it, or write it again.") from error
    if not isinstance(content, dict):
        raise CannotDo(f"{path} must hold a JSON object. Restore it, or write it again.")
    return content


def read_versioned(path: Path, newest: int = 1) -> Json:
    content = read_json(path)
    if content.get("format") not in range(1, newest + 1):
        raise CannotDo(
            f"{path} has the format {content.get('format')!r}; this release reads up to {newest}. "
            "Upgrade ecg-edgebench, or write the file again."
        )
    return content


def to_json(content: object) -> str:
    return json.dumps(content, indent=2, ensure_ascii=False, allow_nan=False) + "\n"


@contextlib.contextmanager
def _writing_in(place: Path) -> Iterator[None]:
    """A write that fails names no file, so its disk would be unknown."""
    try:
        yield
    except OSError as error:
        if error.errno in (*DISK_FULL, errno.EFBIG) and not error.filename:
            error.filename = str(place)
        raise


def write_together(files: Mapping[Path, str | bytes]) -> None:
    """No file is replaced until all are written, so a full disk leaves each as it was."""
    partials = {path: path.with_name(f".{path.name}.{threading.get_native_id()}.partial") for path in files}
    with contextlib.ExitStack() as tidying:
        for path, content in files.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            tidying.callback(partials[path].unlink, missing_ok=True)
            with _writing_in(path):
                partials[path].write_bytes(content.encode() if isinstance(content, str) else content)
        for path, partial in partials.items():
            partial.replace(path)


def write_atomically(path: Path, content: str | bytes) -> None:
    write_together({path: content})


def write_tree(folder: Path, files: Mapping[str, str | bytes]) -> None:
    """For a folder that nobody else sees yet."""
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        with _writing_in(folder):
            (folder / name).write_bytes(text.encode() if isinstance(text, str) else text)


@contextlib.contextmanager
def temporary_folder() -> Iterator[Path]:
    with (
        tempfile.TemporaryDirectory(prefix="ecg-edgebench-", ignore_cleanup_errors=True) as folder,
        _writing_in(Path(folder)),
    ):
        yield Path(folder).resolve()


@contextlib.contextmanager
def new_folder(target: Path) -> Iterator[Path]:
    """A folder to fill, which becomes `target` when it is whole. Nothing is overwritten or left behind."""
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise CannotDo(f"{target} already exists. Remove it, or choose another name.")
    target = target.resolve()
    partial = target.with_name(f".{target.name}.{os.getpid()}.partial")
    missing = [folder for folder in target.parents if not folder.exists()]
    partial.mkdir(parents=True)
    try:
        with _writing_in(target):
            yield partial
        if target.exists():  # it may be somebody's working folder, so fill it instead of replacing it
            for child in partial.iterdir():
                child.rename(target / child.name)
        else:
            partial.rename(target)
    finally:
        shutil.rmtree(partial, ignore_errors=True)
        for made in missing:
            with contextlib.suppress(OSError):  # only an empty one goes
                made.rmdir()
