"""Source files from a mirror, their publisher or the publisher's second copy, checked against their pins."""

import contextlib
import hashlib
import threading
from collections.abc import Callable
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING
from urllib.parse import quote

from runtime.faults import Fault, Missing
from runtime.sources.mirrors import (
    FOLDERS_HOST,
    MIRROR_VARIABLE,
    configured_mirror,
    dataset_folder,
    is_remote,
    own_folder,
)
from runtime.sources.progress import Meter, byte_meter, say
from runtime.task_json import PinnedFile, SourceSettings

if TYPE_CHECKING:  # requests is slow to import, and a mirror folder does without it
    from runtime.sources.downloads import Address

SECOND_COPIES = {"https://physionet.org/files/": "https://physionet-open.s3.amazonaws.com/"}
DOWNLOADS_AT_ONCE = 6
MAX_UNPINNED_BYTES = 16 << 30


class Forbidden(Fault):
    """The publisher or mirror answers, but will not give the file to a script."""


def file_digest(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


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


def _second_copy(url: str) -> str | None:
    copies = (copy + url.removeprefix(own) for own, copy in SECOND_COPIES.items() if url.startswith(own))
    return next(copies, None)


def _partial(target: Path) -> Path:
    return target.with_name(f"partial-{target.name}")


class Fetcher:
    """Safe to call from several threads."""

    def __init__(self, sources: dict[str, SourceSettings], downloads: Path) -> None:
        self.written: list[Path] = []  # the downloads that this fetcher began
        self._sources = sources
        self._downloads = downloads
        self._mirror = configured_mirror()
        self._folders: dict[str, Path] = {}
        self._verified: dict[Path, str] = {}
        self._renewed: set[Path] = set()
        self._locks: dict[str, threading.Lock] = {}
        self._on_fallback: dict[str, bool] = {}  # by source: whichever served last is asked first

    def get(
        self,
        source: str,
        file: str,
        pin: PinnedFile | None,
        meter: Meter | None = None,
        *,
        afresh: bool = False,
    ) -> Path:
        """With `afresh`, what an earlier run downloaded is not trusted."""
        name = self._name(source, file)
        with self._locks.setdefault(name, threading.Lock()):
            if (folder := self._local_folder(source)) is None:
                with byte_meter(name) if meter is None else contextlib.nullcontext(meter) as shown:
                    if afresh:
                        return self._renew(source, file, shown)
                    return self._download(source, file, pin, shown)
            if not (path := folder / file).is_file():
                if self._sources[source].is_own:
                    raise Missing(f"There is no file {path}. Add it, or correct sources.{source}.folder.")
                raise Missing(f"The mirror has no {name}. Add it, or unset {MIRROR_VARIABLE}.")
            self._verify(path, name, pin)
            return path

    def reach(self, source: str, file: str) -> None:
        """Fail now if a large file could not be fetched later."""
        if self._local_folder(source):
            self.get(source, file, None)
        elif not (self._downloads / self._name(source, file)).exists():
            from runtime.sources.downloads import reach

            self._ask(source, file, reach)

    def forget(self, path: Path) -> None:
        """Drop a download that proved wrong, so that the next run fetches it again."""
        if path.is_relative_to(self._downloads):
            path.unlink(missing_ok=True)
            self._verified.pop(path, None)

    def _name(self, source: str, file: str) -> str:
        if file.startswith("/") or ".." in PurePosixPath(file).parts:
            raise Fault(f"{file!r} is no path inside the source {source}. Check the listing that names it.")
        return f"{self._sources[source].path}/{file}"

    def _verify(self, path: Path, name: str, pin: PinnedFile | None) -> None:
        if pin and self._verified.get(path) != pin.sha256:
            verify(path, name, pin.sha256)
            self._verified[path] = pin.sha256

    def _local_folder(self, source: str) -> Path | None:
        """None if its files have to be downloaded."""
        dataset = self._sources[source].path
        if self._sources[source].is_own:
            return own_folder(dataset)
        return self._folder(self._mirror, dataset) if self._mirror and not is_remote(self._mirror) else None

    def _folder(self, mirror: str, dataset: str) -> Path:
        if dataset not in self._folders:
            if not (found := dataset_folder(Path(mirror), dataset)):
                raise Fault(
                    f"The mirror {mirror} has no folder {dataset}. Set {MIRROR_VARIABLE} to a folder that "
                    "holds <dataset>/<version>/, or unset it to download from the publisher."
                )
            self._folders[dataset] = found
        return self._folders[dataset]

    def _renew(self, source: str, file: str, meter: Meter) -> Path:
        target = self._downloads / self._name(source, file)
        if target not in self._renewed:
            _partial(target).unlink(missing_ok=True)
            try:
                self._download(source, file, None, meter, replace=True)
            except Forbidden:
                if not target.exists():
                    raise
                say(f"  The server will not give {file} to a script, so the copy in {target.parent} is used.")
            self._renewed.add(target)
        return target

    def _download(
        self, source: str, file: str, pin: PinnedFile | None, meter: Meter, *, replace: bool = False
    ) -> Path:
        from runtime.sources.downloads import Download

        name = self._name(source, file)
        target = self._downloads / name
        partial = _partial(target)
        if target.exists() and not replace:
            with contextlib.suppress(Fault):
                self._verify(target, name, pin)
                meter.update(target.stat().st_size)
                return target
            target.unlink()
        target.parent.mkdir(parents=True, exist_ok=True)
        self.written += [partial, target]
        # Twice the size leaves room for other line ends, and for a hash error that gives both hashes.
        limit = 2 * pin.size + 4096 if pin else MAX_UNPINNED_BYTES
        check = (lambda path: verify(path, name, pin.sha256)) if pin else None
        download = Download(partial, limit, meter, check)
        try:
            self._ask(source, file, download.run)
            partial.replace(target)
        finally:
            if partial.exists() and not partial.stat().st_size:
                partial.unlink()
        if pin:
            self._verified[target] = pin.sha256
        return target

    def _ask(self, source: str, file: str, action: Callable[[list["Address"]], "Address"]) -> None:
        """Run `action` on a file's addresses, and add the fix to its failure."""
        from runtime.sources.downloads import Absent, Address, Blocked, Misconfigured, NotServed

        spec, name = self._sources[source], self._name(source, file)
        if spec.url is None:
            own, fallback = f"http://{FOLDERS_HOST}/{quote(name)}", None
        elif self._mirror:
            own, fallback = f"{self._mirror.rstrip('/')}/{quote(name)}", None
        else:
            own = spec.urls.get(file) or f"{spec.url.rstrip('/')}/{quote(file)}"
            fallback = spec.fallback or _second_copy(spec.url)
        addresses = [Address(own, own=True)]
        if fallback:
            second = Address(f"{fallback.rstrip('/')}/{quote(file)}", own=False)
            addresses.insert(0 if self._on_fallback.get(source) else 1, second)
        try:
            self._on_fallback[source] = not action(addresses).own
        except Misconfigured as error:
            raise Fault(str(error)) from error
        except Blocked as error:
            (self._downloads / name).parent.mkdir(parents=True, exist_ok=True)
            raise Forbidden(
                f"{error} The server seems to block scripts. Download {own} in a browser, save it as "
                f"{(self._downloads / name).absolute()} and run this again. For an image, put it at {name} "
                f"in a mirror, and set {MIRROR_VARIABLE}."
            ) from error
        except NotServed as error:
            advice = f"Try again, or set {MIRROR_VARIABLE} to a folder or URL that holds the files."
            raise (Missing if isinstance(error, Absent) else Fault)(f"{error} {advice}") from error
