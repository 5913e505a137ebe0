"""What a task's data builder is handed: its records, verified source files and a place for arrays."""

import json
import sys
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import DTypeLike, NDArray

from runtime.faults import Fault
from runtime.fetch import Fetcher, file_digest
from runtime.parts import FORMAT, MANIFEST, array_digest, part_digest
from runtime.settings import Settings

Item = TypeVar("Item")


class Build:
    def __init__(self, settings: Settings, name: str, folder: Path, downloads: Path) -> None:
        spec = settings.parts[name]
        self.name = name
        self.protocol = settings.protocol
        self.sources: list[str] = spec["sources"]
        self.records: list[dict[str, str]] = spec["records"]
        self.options: dict[str, Any] = spec["options"]
        self.info: dict[str, Any] = {}  # stored in the manifest, and covered by the part's digest
        self.counts: dict[str, Any] = {}  # shown to maintainers, and recorded in the ledger
        self.scratch = downloads / ".scratch"  # shared by one run's parts; outlives a failed run
        self._folder = folder
        self._pin: dict[str, Any] | None = spec["pin"]
        self._paths = {source: settings.sources[source]["path"] for source in self.sources}
        self._fetcher = Fetcher(settings.sources, downloads, keep_partial=self._pin is None)
        self._files: dict[str, dict[str, Any]] = {}
        self._arrays: dict[str, str] = {}
        self._allocated: dict[str, np.memmap[Any, Any]] = {}

    def fetch(self, source: str, file: str) -> Path:
        """A source file, checked against its pinned SHA-256. Files of one source lie side by side."""
        name = f"{self._paths[source]}/{file}"
        if self._pin is None:
            path = self._fetcher.get(source, file, None)
            self._files[name] = {"sha256": file_digest(path), "size": path.stat().st_size}
            return path
        if name not in self._pin["files"]:
            raise Fault(f"{name} has no pin. Delete pins/{self.name}.json and run `data --pin` to add it.")
        return self._fetcher.get(source, file, self._pin["files"][name])

    def fetch_unpinned(self, source: str, file: str) -> Path:
        """A file whose bytes differ between releases. The builder checks what it reads from it."""
        return self._fetcher.get(source, file, None)

    def discard(self, *paths: Path) -> None:
        """Drop downloads that failed the builder's check. A mirror's own files are left alone."""
        for path in paths:
            self._fetcher.forget(path)

    def save(self, name: str, array: NDArray[Any]) -> None:
        np.save(self._folder / f"{name}.npy", np.ascontiguousarray(array), allow_pickle=False)
        self._arrays[name] = array_digest(array)

    def allocate(self, name: str, shape: tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
        """An array on disk to fill in place, for data larger than memory."""
        path = self._folder / f"{name}.npy"
        self._allocated[name] = np.lib.format.open_memmap(path, "w+", dtype, shape)
        return self._allocated[name]

    def progress(self, items: Sequence[Item]) -> Iterator[Item]:
        shown = time.monotonic()
        for done, item in enumerate(items):
            if time.monotonic() - shown > 2:
                print(f"  {self.name}: {done} of {len(items)}", file=sys.stderr, flush=True)
                shown = time.monotonic()
            yield item

    def finish(self) -> None:
        for name, array in self._allocated.items():
            array.flush()
            self._arrays[name] = array_digest(array)
        digest = part_digest(self._arrays, self.info)
        if self._pin and digest != self._pin["sha256"]:
            raise Fault(
                f"The prepared part {self.name} is not the pinned one: expected SHA-256 "
                f"{self._pin['sha256']}, got {digest}. If you changed its records or builder on purpose, "
                f"delete pins/{self.name}.json and run `data --pin`."
            )
        manifest = {
            "format": FORMAT,
            "sha256": digest,
            "arrays": self._arrays,
            "info": self.info,
            "counts": self.counts,
            "files": self._pin["files"] if self._pin else self._files,
        }
        (self._folder / MANIFEST).write_text(json.dumps(manifest, sort_keys=True), encoding="utf-8")
