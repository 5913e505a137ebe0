"""Source files from their publisher or a mirror, with bounded retries and resumed downloads."""

import hashlib
import http.client
import os
import time
import urllib.error
import urllib.parse
import urllib.request
from pathlib import Path, PurePosixPath
from typing import Any

from runtime.faults import Fault

MIRROR_VARIABLE = "ECG_EDGEBENCH_MIRROR"
# SForge passes builds no variable of ours, but it does pass extra hosts.
MIRROR_HOST = "ecg-edgebench-mirror.test"
ATTEMPTS = 3
SILENCE_SECONDS = 60
MAX_UNPINNED_BYTES = 16 << 30


def file_digest(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def configured_mirror() -> str | None:
    if mirror := os.environ.get(MIRROR_VARIABLE, "").strip():
        return mirror
    hosts = Path("/etc/hosts")
    if hosts.exists() and MIRROR_HOST in hosts.read_text(errors="replace").split():
        return f"http://{MIRROR_HOST}"
    return None


def verify(file: Path, name: str, expected: str) -> None:
    actual = file_digest(file)
    if actual == expected:
        return
    if file.suffix == ".hea":  # git rewrites the line ends of text headers
        plain = file.read_bytes().replace(b"\r\n", b"\n")
        if expected in {hashlib.sha256(text).hexdigest() for text in (plain, plain.replace(b"\n", b"\r\n"))}:
            return
    raise Fault(
        f"{name} is not the pinned file: expected SHA-256 {expected}, got {actual}. The copy is damaged "
        f"or the publisher changed it. Replace it, or set {MIRROR_VARIABLE} to a good mirror."
    )


class Fetcher:
    """Safe to call from several threads, for different files."""

    def __init__(self, sources: dict[str, dict[str, Any]], downloads: Path, *, keep_partial: bool) -> None:
        self._sources = sources
        self._downloads = downloads
        self._keep_partial = keep_partial
        self._mirror = configured_mirror()
        self._folders: dict[str, Path] = {}

    def get(self, source: str, file: str, pin: dict[str, Any] | None) -> Path:
        if file.startswith("/") or ".." in PurePosixPath(file).parts:
            raise Fault(f"{file!r} is no path inside the source {source}. Check the listing that names it.")
        spec = self._sources[source]
        name = f"{spec['path']}/{file}"
        if self._mirror is None:
            url = spec.get("urls", {}).get(file) or f"{spec['url'].rstrip('/')}/{urllib.parse.quote(file)}"
        elif self._mirror.lower().startswith(("http://", "https://")):
            url = f"{self._mirror.rstrip('/')}/{urllib.parse.quote(name)}"
        else:
            path = self._folder(self._mirror, spec["path"]) / file
            if not path.is_file():
                raise Missing(f"The mirror has no {name}. Add it, or unset {MIRROR_VARIABLE}.")
            if pin:
                verify(path, name, pin["sha256"])
            return path
        return self._download(url, name, pin)

    def forget(self, path: Path) -> None:
        """Drop a download that proved wrong, so that the next run fetches it again."""
        if path.is_relative_to(self._downloads):
            path.unlink(missing_ok=True)

    def _folder(self, mirror: str, dataset: str) -> Path:
        if dataset not in self._folders:
            root = Path(mirror)
            # `wget -r` and unpacked archives put a folder or two above the datasets.
            found = next(filter(None, (sorted(root.glob("*/" * up + dataset)) for up in range(3))), [])
            if len(found) != 1:
                problem = f"holds {dataset} more than once" if found else f"has no folder {dataset}"
                raise Fault(
                    f"The mirror {root} {problem}. Set {MIRROR_VARIABLE} to a folder that holds "
                    "<dataset>/<version>/, or unset it to download from the publisher."
                )
            self._folders[dataset] = found[0]
        return self._folders[dataset]

    def _download(self, url: str, name: str, pin: dict[str, Any] | None) -> Path:
        target = self._downloads / name
        if target.exists():
            try:
                if pin:
                    verify(target, name, pin["sha256"])
                return target
            except Fault:
                target.unlink()
        target.parent.mkdir(parents=True, exist_ok=True)
        partial = target.with_name(f"partial-{target.name}")
        # Twice the size leaves room for other line ends, and for a hash error that gives both hashes.
        limit = 2 * pin["size"] + 4096 if pin else MAX_UNPINNED_BYTES
        try:
            _transfer_with_retries(url, partial, limit)
            if pin:
                verify(partial, name, pin["sha256"])
            partial.replace(target)
        finally:
            if pin or not self._keep_partial:
                partial.unlink(missing_ok=True)
        return target


class Missing(Fault):
    """The publisher or mirror says that it has no such file."""


def _transfer_with_retries(url: str, partial: Path, limit: int) -> None:
    advice = f"Try again, or set {MIRROR_VARIABLE} to a folder or URL that holds the files."
    for attempt in range(ATTEMPTS):
        time.sleep(0.5 * attempt)
        try:
            _transfer(url, partial, limit)
            return
        except urllib.error.HTTPError as error:
            cause = f"HTTP {error.code}"
            error.close()
            if error.code in (404, 410):
                raise Missing(f"Could not download {url}: {cause}. {advice}") from error
            if error.code == 416:  # what we hold is no prefix of the server's file
                partial.unlink(missing_ok=True)
        except (OSError, ValueError, http.client.HTTPException) as error:
            cause = str(error)
    raise Fault(f"Could not download {url} in {ATTEMPTS} attempts: {cause}. {advice}")


def _transfer(url: str, partial: Path, limit: int) -> None:
    held = partial.stat().st_size if partial.exists() else 0
    request = urllib.request.Request(url, headers={"Range": f"bytes={held}-"} if held else {})
    with urllib.request.urlopen(request, timeout=SILENCE_SECONDS) as response:
        size = held if response.status == 206 else 0
        promised = response.headers.get("Content-Length")
        end = size + int(promised) if promised else None
        with partial.open("ab" if size else "wb") as stream:
            while chunk := response.read(1 << 20):
                if size == 0 and chunk[:256].lstrip().lower().startswith((b"<!doctype html", b"<html")):
                    raise ValueError("the server sent a web page, not the file")
                size += stream.write(chunk)
                if size > limit:
                    partial.unlink()
                    raise ValueError(f"the server sent more than {limit} bytes")
    if end is not None and size < end:
        raise ValueError(f"the download was cut off at {size} of {end} bytes")
