"""The members of an untrusted tar or zip archive, read within limits of size and time."""

import contextlib
import dataclasses
import functools
import gzip
import io
import stat
import struct
import tarfile
import time
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import IO, cast

from ecg_edgebench.shared import submission

MAX_SECONDS = 30
MAX_NAME_BYTES = 1024
MAX_MEMBERS = 50_000
CLUTTER_BYTES = 256 << 20  # room for caches, which are passed over and never held in memory
_CHUNK = 32 << 10
_ZIP_DIRECTORY_BYTES = 8 << 20
# Python's parsers raise all of these on damaged archives.
_DAMAGE = (
    *(tarfile.TarError, zipfile.BadZipFile, zlib.error, struct.error),
    *(EOFError, OSError, ValueError, OverflowError, RuntimeError, IndexError, KeyError),
)

Listed = tuple[str, submission.Member]  # with its name as the archive spells it


class _Bounded(io.RawIOBase):
    """Parsers read as much as a header claims. This stream refuses before they allocate it."""

    def __init__(self, stream: IO[bytes] | gzip.GzipFile, max_read: int, max_position: int) -> None:
        self._stream, self._max_read, self._max_position = stream, max_read, max_position
        self._deadline = time.monotonic() + MAX_SECONDS

    def _allow(self, position: int) -> None:
        if position > self._max_position:
            raise submission.refusal(f"it unpacks to more than {self._max_position >> 10} KiB")
        if time.monotonic() > self._deadline:
            raise submission.refusal(f"it takes more than {MAX_SECONDS} s to unpack")

    def read(self, size: int = -1) -> bytes:
        if size > self._max_read:
            raise submission.refusal("one of its headers is too large, or it lists too many files")
        self._allow(self.tell())
        return self._stream.read(self._max_read if size < 0 else size)

    def seek(self, offset: int, whence: int = 0) -> int:
        self._allow(offset)
        return self._stream.seek(offset, whence)

    def tell(self) -> int:
        return self._stream.tell()

    def seekable(self) -> bool:
        return True


def _path(name: str) -> PurePosixPath:
    path = PurePosixPath(name)
    if len(name) > MAX_NAME_BYTES or any(len(part.encode(errors="replace")) > 255 for part in path.parts):
        raise submission.refusal(f"the name {name[:200]!r} is too long")
    return path


def _whole(source: IO[bytes] | None, size: int) -> bytes:
    with source or io.BytesIO() as stream:
        return b"".join(stream.read(_CHUNK) for _ in range(size // _CHUNK + 1))


def _tar_members(archive: tarfile.TarFile) -> Iterator[Listed]:
    earlier: dict[PurePosixPath, submission.Member] = {}
    for count, info in enumerate(archive):
        if count >= MAX_MEMBERS or info.size < 0:
            raise submission.refusal(f"it holds more than {MAX_MEMBERS} entries, or one of a negative size")
        if info.isdir() or info.name.endswith("/"):
            continue
        read = functools.partial(lambda info: _whole(archive.extractfile(info), info.size), info)
        member = submission.Member(_path(info.name), info.size, read, info.isreg())
        if info.islnk() and (target := earlier.get(PurePosixPath(info.linkname))):
            member = dataclasses.replace(target, name=member.name)  # as tar gives the same file twice
        earlier[member.name] = member
        yield info.name, member


def _zip_members(archive: zipfile.ZipFile) -> Iterator[Listed]:
    for info in archive.infolist():
        name = info.filename.replace("\\", "/")  # as some Windows tools write them
        if info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) or info.flag_bits & 1:
            raise submission.refusal("it is encrypted or oddly compressed; make a plain .zip or .tar.gz")
        if not name.endswith("/"):
            regular = stat.S_IFMT(info.external_attr >> 16) in (0, stat.S_IFREG, stat.S_IFDIR)
            read = functools.partial(lambda info: _whole(archive.open(info), info.file_size), info)
            yield name, submission.Member(_path(name), info.file_size, read, regular)


@contextlib.contextmanager
def open_archive(stream: IO[bytes], max_bytes: int) -> Iterator[list[Listed]]:
    """Its members, which can be read while it is open. The content tells the archive's kind."""
    magic, room = stream.read(2), max_bytes + CLUTTER_BYTES
    stream.seek(0)
    try:
        if magic == b"PK":
            with zipfile.ZipFile(cast(IO[bytes], _Bounded(stream, _ZIP_DIRECTORY_BYTES, room))) as zipped:
                yield list(_zip_members(zipped))
        else:
            bounded = _Bounded(
                gzip.GzipFile(fileobj=stream) if magic == b"\x1f\x8b" else stream, _CHUNK, room
            )
            with tarfile.open(fileobj=cast(IO[bytes], bounded), mode="r:") as tarred:
                listed = list(_tar_members(tarred))
                while bounded.read(_CHUNK):  # gzip checks its checksum only at the end
                    pass
                yield listed
    except _DAMAGE as error:
        cause = error.strerror if isinstance(error, OSError) and error.strerror else str(error)
        raise submission.refusal(f"it is damaged, or no .tar.gz or .zip archive ({cause[:200]})") from error


def as_sforge_reads_it(listed: list[Listed]) -> list[submission.Member]:
    """SForge unpacks only the names under `solution/`. If a solution is there, any other could be a decoy."""
    passed = [member for name, member in listed if name.startswith(f"{submission.FOLDER}/")]
    solved = any(
        m.name.name.lower() == submission.ENTRY and not submission.is_clutter(m.name) for m in passed
    )
    last = {member.name: member for member in (passed if solved else [member for _, member in listed])}
    for name in last:
        if name.is_absolute() or ".." in name.parts or not name.parts:
            raise submission.refusal(f"the name {str(name)[:200]!r} leads outside the archive")
        if any(parent in last and not last[parent].regular for parent in name.parents):
            raise submission.refusal(f"{str(name)[:200]!r} lies below a link; submit regular files only")
    return list(last.values())
