"""Unpack an untrusted tar or zip archive, within limits of size and time."""

import errno
import gzip
import io
import stat
import struct
import tarfile
import time
import zipfile
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Any, cast

MAX_SECONDS = 30
MAX_NAME_BYTES = 1024
_CHUNK = 32 << 10
# Python's parsers raise all of these on damaged archives.
_DAMAGE = (
    *(tarfile.TarError, zipfile.BadZipFile, zlib.error, struct.error),
    *(EOFError, OSError, ValueError, OverflowError, RuntimeError, IndexError, KeyError),
)

Member = tuple[str, int, Callable[[], IO[bytes] | None]]  # a regular file: name, size, opener


class BadArchive(Exception):
    pass


class _Bounded(io.RawIOBase):
    """Parsers read as much as a header claims. This stream refuses before they allocate it."""

    def __init__(self, stream: Any, max_read: int, max_position: int) -> None:
        self._stream, self._max_read, self._max_position = stream, max_read, max_position
        self._deadline = time.monotonic() + MAX_SECONDS

    def _allow(self, position: int) -> None:
        if position > self._max_position:
            raise BadArchive(f"it unpacks to more than {self._max_position >> 10} KiB")
        if time.monotonic() > self._deadline:
            raise BadArchive(f"it takes more than {MAX_SECONDS} s to unpack")

    def read(self, size: int = -1) -> bytes:
        if size > self._max_read:
            raise BadArchive("one of its headers is too large, or it lists too many files")
        self._allow(self.tell())
        data: bytes = self._stream.read(self._max_read if size < 0 else size)
        return data

    def seek(self, offset: int, whence: int = 0) -> int:
        self._allow(offset)
        return int(self._stream.seek(offset, whence))

    def tell(self) -> int:
        return int(self._stream.tell())

    def seekable(self) -> bool:
        return True


def _special(name: str) -> BadArchive:
    return BadArchive(f"{name[:200]!r} is a link or special file; submit regular files only")


def _tar_members(stream: Any, max_bytes: int, max_files: int) -> Iterator[Member]:
    bounded = _Bounded(stream, _CHUNK, max_bytes + max_files * 4096)
    with tarfile.open(fileobj=cast(IO[bytes], bounded), mode="r:") as archive:
        for count, member in enumerate(archive):
            if count >= 2 * max_files:
                raise BadArchive(f"it holds more than {max_files} files")
            if member.isreg() and not member.issparse():
                yield member.name, member.size, lambda member=member: archive.extractfile(member)  # type: ignore[misc]
            elif not member.isdir():
                raise _special(member.name)
        while bounded.read(_CHUNK):  # gzip checks its checksum only at the end
            pass


def _zip_members(stream: Any, max_bytes: int, max_files: int) -> Iterator[Member]:
    bounded = _Bounded(stream, (128 << 10) + max_files * 512, max_bytes + max_files * 4096)
    with zipfile.ZipFile(cast(IO[bytes], bounded)) as archive:
        for member in archive.infolist():
            name = member.filename.replace("\\", "/")  # as some Windows tools write them
            if stat.S_IFMT(member.external_attr >> 16) not in (0, stat.S_IFREG, stat.S_IFDIR):
                raise _special(name)
            if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) or member.flag_bits & 1:
                raise BadArchive("it is encrypted or oddly compressed; make a plain .zip or .tar.gz")
            if not name.endswith("/"):
                yield name, member.file_size, lambda member=member: archive.open(member)  # type: ignore[misc]


def _destination(target: Path, name: str) -> Path:
    parts = [part for part in name.split("/") if part not in ("", ".")]
    if not parts or name.startswith("/") or ".." in parts:
        raise BadArchive(f"the name {name[:200]!r} leads outside the archive")
    if len(name) > MAX_NAME_BYTES or len(parts) > 32:
        raise BadArchive(f"the name {name[:200]!r} is too long")
    return target.joinpath(*parts)


def unpack(stream: IO[bytes], target: Path, max_bytes: int, max_files: int, prefix: str = "") -> None:
    """Write the regular files whose names start with `prefix`. The content tells the archive's kind."""
    magic = stream.read(2)
    stream.seek(0)
    if magic == b"PK":
        members = _zip_members(stream, max_bytes, max_files)
    else:
        members = _tar_members(
            gzip.GzipFile(fileobj=stream) if magic == b"\x1f\x8b" else stream, max_bytes, max_files
        )
    total = 0
    try:
        for count, (name, size, opener) in enumerate(members):
            total += size
            if size < 0 or total > max_bytes:
                raise BadArchive(f"it unpacks to more than {max_bytes >> 10} KiB")
            if count >= max_files:
                raise BadArchive(f"it holds more than {max_files} files")
            if not name.startswith(prefix):
                continue
            path = _destination(target, name)
            path.parent.mkdir(parents=True, exist_ok=True)
            with opener() or io.BytesIO() as source, path.open("wb") as copy:
                while chunk := source.read(_CHUNK):
                    copy.write(chunk)
    except _DAMAGE as error:
        if (
            isinstance(error, OSError) and error.errno == errno.ENOSPC
        ):  # a full disk is not the archive's fault
            raise
        cause = error.strerror if isinstance(error, OSError) and error.strerror else str(error)
        raise BadArchive(f"it is damaged, or no .tar.gz or .zip archive ({cause[:200]})") from error
