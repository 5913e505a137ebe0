"""Prepared data as tarballs whose bytes depend on the data alone."""

import gzip
import hashlib
import io
import json
import tarfile
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from ecg_edgebench.errors import progress
from ecg_edgebench.files import read_versioned
from ecg_edgebench.task.sources import SHIPPED_MANIFEST_KEYS

MAX_BYTES = 2 * 10**9  # SForge's limit for one blob


@dataclass(frozen=True)
class Blob:
    path: Path
    sha256: str


def _groups(files: list[Path]) -> list[list[Path]]:
    groups: list[list[Path]] = [[]]
    for file in files:
        if groups[-1] and sum(each.stat().st_size for each in (*groups[-1], file)) > MAX_BYTES:
            groups.append([])
        groups[-1].append(file)
    return groups


def _add(archive: tarfile.TarFile, name: str, stream: IO[bytes]) -> None:
    member = tarfile.TarInfo(name)  # owned by root, mode 644, dated 0
    member.size = stream.seek(0, io.SEEK_END)
    stream.seek(0)
    archive.addfile(member, stream)


def _pack(target: Path, part: str, arrays: list[Path], manifest: bytes | None) -> Blob:
    # Signals gain little from a higher level, which takes several times as long.
    with (
        target.open("wb") as file,
        gzip.GzipFile("", "wb", compresslevel=1, fileobj=file, mtime=0) as packed,
        tarfile.open(fileobj=packed, mode="w") as archive,
    ):
        if manifest:
            _add(archive, f"{part}/manifest.json", io.BytesIO(manifest))
        for array in arrays:
            with array.open("rb") as stream:
                _add(archive, f"{part}/{array.name}", stream)
    if target.stat().st_size > MAX_BYTES:
        progress(
            f"warning: {target.name} is above SForge's 2 GB for a blob. Save the part as smaller arrays."
        )
    with target.open("rb") as written:
        return Blob(target, hashlib.file_digest(written, "sha256").hexdigest())


def pack_part(part: str, prepared: Path, into: Path) -> list[Blob]:
    """Blobs that together unpack to `<part>/`. They hold only what the part's manifest lists."""
    progress(f"Packing {part}")
    into.mkdir(parents=True, exist_ok=True)
    stored = read_versioned(prepared / "manifest.json")
    manifest = json.dumps({key: stored[key] for key in SHIPPED_MANIFEST_KEYS}, sort_keys=True).encode()
    arrays = stored["arrays"] if isinstance(stored["arrays"], dict) else {}
    first, *others = _groups([prepared / f"{name}.npy" for name in sorted(arrays)])
    return [
        _pack(into / f"{part}.tar.gz", part, first, manifest),
        *(_pack(into / f"{part}.{at}.tar.gz", part, group, None) for at, group in enumerate(others, 2)),
    ]
