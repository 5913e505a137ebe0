"""The counted entries, with which others can check a board, as they may be published: without any key."""

import gzip
import io
import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path

from ecg_edgebench.analysis import keys
from ecg_edgebench.errors import CannotDo
from ecg_edgebench.judging.submissions import read_submission
from ecg_edgebench.task.model import CohortSpec, Task

MAX_UNPACKED = 256 << 20  # of a compressed file in an entry. One that is larger cannot be searched


@dataclass(frozen=True)
class PublicEntry:
    files: dict[str, bytes]
    altered: list[str]  # the files in which something was masked
    keys: set[bytes]


def _unpacked(content: bytes) -> bytes | None:
    """What a gzip or zip file holds, and nothing for any other. None if that cannot be told."""
    try:
        if content.startswith(b"\x1f\x8b"):
            inside = gzip.GzipFile(fileobj=io.BytesIO(content)).read(MAX_UNPACKED + 1)
            return inside if len(inside) <= MAX_UNPACKED else None
        if content.startswith(b"PK\x03\x04"):
            archive = zipfile.ZipFile(io.BytesIO(content))
            fits = sum(member.file_size for member in archive.infolist()) <= MAX_UNPACKED
            return b"\n".join(map(archive.read, archive.infolist())) if fits else None
    except (OSError, EOFError, RuntimeError, ValueError, zlib.error, zipfile.BadZipFile):
        return None
    return b""


def public_entry(task: Task, cohort: CohortSpec, digest: str, source: Path, *, held_key: bool) -> PublicEntry:
    """It has no files if the judge refused them. `held_key` says whether its agent had a provider's key."""
    if (entry := read_submission(task, source, cohort.limits)).sha256 != digest:
        raise CannotDo(f"{source} changed while this command ran. Run it again.")
    found, withheld = set[bytes](), set[str]()
    for name, content in entry.files.items():
        inside = _unpacked(content)
        packed = keys.found_in(inside or b"", guessing=held_key)
        found |= packed | keys.found_in(name.encode(errors="replace") + b"\n" + content, guessing=held_key)
        if packed or (inside is None and held_key):
            withheld.add(name)
    files = {
        keys.mask(name.encode(errors="replace"), found).decode(): (
            keys.MASK if name in withheld else keys.mask(content, found)
        )
        for name, content in entry.files.items()
    }
    return PublicEntry(files, [name for name in files if files[name] != entry.files.get(name)], found)
