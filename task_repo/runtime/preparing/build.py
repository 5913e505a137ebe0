"""What a task's data builder is handed: its records, verified source files and a place for arrays."""

import contextlib
import json
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Any, TypeVar

import numpy as np
from numpy.typing import DTypeLike, NDArray
from tqdm import tqdm

from runtime.faults import Fault, Missing
from runtime.parts import FORMAT, MANIFEST, array_digest, part_digest
from runtime.reading.signals import RESCALED
from runtime.settings import Settings
from runtime.sources.fetch import DOWNLOADS_AT_ONCE, Fetcher, Forbidden, file_digest
from runtime.sources.mirrors import configured_mirror, is_remote
from runtime.sources.parallel import in_order
from runtime.sources.progress import QUIET, byte_meter, say
from runtime.sources.raw_files import SCRATCH
from runtime.subjects import aliases, short_names
from runtime.task_json import PinnedFile

Item = TypeVar("Item")
Value = TypeVar("Value")
READERS_AT_ONCE = 2
PUBLISHERS_SUMS = "SHA256SUMS.txt"  # as PhysioNet names its list


class Build:
    """What a builder is handed. A builder must give the same arrays every time.

    Attributes:
        name: The part's name.
        records: Its records, each with `name`, an alias as `subject`, and those other columns of its CSV file
            that the task's own code, its protocol or its options name.
        sources, options, protocol: As in `task.yaml`.
        info: JSON to store with the arrays.
        counts: Figures to show to maintainers.
    """

    def __init__(
        self, settings: Settings, name: str, folder: Path, downloads: Path, fetcher: Fetcher | None = None
    ) -> None:
        spec = settings.parts[name]
        self.name = name
        self.protocol = settings.protocol
        self.sources = spec.sources
        self.records = spec.records
        self.options = spec.options
        self.info: dict[str, Any] = {}  # stored in the manifest, and covered by the part's digest
        self.counts: dict[str, Any] = {}  # shown to maintainers, and recorded in the ledger
        self.scratch = downloads / SCRATCH  # shared by one run's parts; outlives a failed run
        self.if_not_pinned = ""  # the builder's own explanation of a part that differs from its pin
        self.fetched: dict[str, Path] = {}  # by their names in a mirror
        self.true_subjects: list[str] = []  # for the check of the split, and for no image
        self._aliased = spec.aliased
        self._folder = folder
        self._pin = spec.pin
        self._paths = {source: settings.sources[source].path for source in self.sources}
        self._fetcher = fetcher or Fetcher(settings.sources, downloads)
        # An earlier try may have fetched a file that its publisher has corrected since.
        self._afresh = spec.being_pinned
        self._remote = is_remote(configured_mirror())
        self._notes: dict[str, dict[str, int]] = {}
        self._files: dict[str, PinnedFile] = {}
        self._arrays: dict[str, str] = {}
        self._allocated: dict[str, np.memmap[Any, Any]] = {}

    def fetch(self, source: str, file: str) -> Path:
        """A source file, checked against its pinned SHA-256. Files of one source lie side by side."""
        name = f"{self._paths[source]}/{file}"
        if self._pin and name not in self._pin.files:
            raise Missing(f"{name} has no pin. Delete pins/{self.name}.json and run `data --pin` to add it.")
        pin = self._pin.files[name] if self._pin else None
        path = self.fetched[name] = self._fetcher.get(source, file, pin, afresh=self._afresh)
        if self._pin is None and name not in self._files:
            self._files[name] = PinnedFile(file_digest(path), path.stat().st_size)
        return path

    def fetch_unpinned(self, source: str, file: str) -> Path:
        """A file whose bytes differ between releases. The builder checks what it reads from it."""
        path = self._fetcher.get(source, file, None, afresh=self._afresh)
        self.fetched[f"{self._paths[source]}/{file}"] = path
        return path

    def reach(self, source: str, file: str) -> None:
        """Fail now if a large file could not be fetched later."""
        self._fetcher.reach(source, file)

    def discard(self, *paths: Path) -> None:
        """Drop downloads that failed the builder's check. A mirror's own files are left alone."""
        for path in paths:
            self._fetcher.forget(path)
        for name, path in list(self.fetched.items()):
            if path in paths and not path.exists():
                self.fetched.pop(name, None)
                self._files.pop(name, None)

    def read_each(self, read: Callable[[Item], Value], items: Sequence[Item]) -> Iterator[Value]:
        """`read` of each item, in order and with progress. It runs in a few threads, and may fetch."""
        waits = self._remote and not self._pinned_files()
        results = in_order(read, items, DOWNLOADS_AT_ONCE if waits else READERS_AT_ONCE)
        return (result for _, result in zip(self.progress(items), results, strict=True))

    def source_of(self, record: Mapping[str, str]) -> str:
        """The part's only source, or of several the one that the record's column `source` names."""
        if len(self.sources) == 1 or (self.sources and "source" not in record):
            return self.sources[0]
        if (named := record.get("source", "").lower()) not in self.sources:
            raise Fault(
                f"The record {record['name']} has the source {named!r}, which parts.{self.name}.sources "
                "lacks. Correct one of them."
            )
        return named

    def short_name(self, record: str | Mapping[str, str]) -> str:
        """A name for a record's arrays: without its folders, unless another record has that name too.

        Give it one of `records` itself if two sources could have a record of one name.
        """
        key = (record, None) if isinstance(record, str) else (record["name"], record.get("source"))
        return self._short_names.get(key) or PurePosixPath(key[0]).name

    @cached_property
    def _short_names(self) -> dict[tuple[str, str | None], str]:
        named = zip(self.records, short_names(self.records), strict=True)
        return {
            (each["name"], source): short for each, short in named for source in (None, each.get("source"))
        }

    def store_subjects(self, names: Sequence[str], subjects: Sequence[str]) -> None:
        """Put `names` and their `subjects` into `info`. A patient's own number is stored as an alias."""
        listed = [{"name": name, "subject": subject} for name, subject in zip(names, subjects, strict=True)]
        self.info |= {"names": list(names), "subjects": aliases(listed) if self._aliased else list(subjects)}
        self.true_subjects = list(subjects)

    def warn(self, message: str) -> None:
        """Tell the author of something that is allowed, but probably a mistake."""
        say(f"warning: {self.name}: {message}")

    def note(self, record: str, notes: Mapping[str, int]) -> None:
        """Count what was repaired or left out in a record. It is shown, and kept under `counts["notes"]`."""
        for kind, count in notes.items():
            if count:
                self._notes.setdefault(kind, {})[record] = count

    def save(self, name: str, array: NDArray[Any]) -> None:
        """Store an array. Pins hold its digest, so never store one record's short label by itself."""
        np.save(self._folder / f"{name}.npy", np.ascontiguousarray(array), allow_pickle=False)
        self._arrays[name] = array_digest(array)

    def allocate(self, name: str, shape: tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
        """An array on disk to fill in place, for data larger than memory."""
        path = self._folder / f"{name}.npy"
        self._allocated[name] = np.lib.format.open_memmap(path, "w+", dtype, shape)
        if hasattr(os, "posix_fallocate"):  # a full disk would else end the process with SIGBUS
            with path.open("r+b") as stream:
                os.posix_fallocate(stream.fileno(), 0, path.stat().st_size)
        return self._allocated[name]

    def progress(self, items: Sequence[Item]) -> Iterator[Item]:
        yield from tqdm(items, f"  {self.name}", unit="", **QUIET)

    def _pinned_files(self) -> list[tuple[str, str, PinnedFile]]:
        """Each with its source, its path there, and its hash and size."""
        files = []
        for name, pin in (self._pin.files if self._pin else {}).items():
            sources = [source for source, folder in self._paths.items() if name.startswith(f"{folder}/")]
            if len(sources) == 1:  # else only the builder knows whose file it is
                files.append((sources[0], name.removeprefix(f"{self._paths[sources[0]]}/"), pin))
        return files

    def try_sources(self) -> None:
        """Fetch a small file of each source, as far as one is known before the builder runs."""
        by_size = sorted(self._pinned_files(), key=lambda pinned: -pinned[2].size)
        for source, (file, pin) in {source: (file, pin) for source, file, pin in by_size}.items():
            self._fetcher.get(source, file, pin)
        if self._pin is None and self._remote and self.records and len(self.sources) == 1:
            with contextlib.suppress(Missing, Forbidden):  # any answer shows that the source is there
                self._fetcher.reach(self.sources[0], f"{self.records[0]['name']}.hea")

    def download_pinned(self) -> None:
        """All at once, so that a builder that asks for one file after another does not wait for each."""
        files = self._pinned_files() if self._remote else []
        with byte_meter(self.name, sum(pin.size for *_, pin in files)) as meter:
            list(in_order(lambda file: self._fetcher.get(*file, meter), files, DOWNLOADS_AT_ONCE, len(files)))

    def _vouched_for(self) -> set[str]:
        """The files that are as their publisher's own list of hashes says."""
        found = set()
        for source, folder in self._paths.items():
            with contextlib.suppress(Missing):
                listed = self._fetcher.get(source, PUBLISHERS_SUMS, None, afresh=self._afresh)
                for line in listed.read_text(errors="replace").splitlines():
                    digest, _, file = line.strip().partition(" ")
                    name = f"{folder}/{file.lstrip(' *').removeprefix('./')}"
                    if name in self._files and self._files[name].sha256 == digest.lower():
                        found.add(name)
        return found

    def _refuse_damage(self) -> None:
        """Some publishers' checksums are wrong, but so are those of a copy that was damaged."""
        if self._pin or not (records := sorted(self._notes.get("wrong_checksums", {}))):
            return
        signal_files = {name for name in self._files if not name.endswith(".hea")}
        if not signal_files or signal_files - self._vouched_for():
            raise Fault(
                f"The samples of {', '.join(records[:3])} contradict their header's checksum, and no "
                f"{PUBLISHERS_SUMS} in the source vouches for the part's files. Get a sound copy, or leave "
                "the record out."
            )

    def finish(self, *, in_image: bool = False) -> None:
        self._refuse_damage()
        for name, array in self._allocated.items():
            array.flush()
            self._arrays[name] = array_digest(array)
        digest = part_digest(self._arrays, self.info)
        if self._pin and digest != self._pin.sha256:
            for name in self.fetched.keys() - self._pin.files.keys():
                self._fetcher.forget(self.fetched[name])
            raise Fault(
                f"The prepared part {self.name} is not the pinned one: expected SHA-256 "
                f"{self._pin.sha256}, got {digest}. {f'{self.if_not_pinned} '.lstrip()}If you changed its "
                f"records or builder on purpose, delete pins/{self.name}.json and run `data --pin`."
            )
        if len(rescaled := self._notes.pop(RESCALED, {})) > self.counts.get("records", len(self.records)) / 2:
            self.warn(
                f"in {len(rescaled)} records every lead is exactly 1 mV high, so their publisher has scaled "
                "each lead by itself, and heights say nothing. If the true gain is known, read with `gain=`."
            )
        for kind, by_record in sorted(self._notes.items()):
            total, names = sum(by_record.values()), sorted(by_record)
            self.counts.setdefault("notes", {})[kind] = {"count": total, "records": len(names)}
            more = f" and {len(names) - 3} more" if len(names) > 3 else ""
            say(f"  {self.name}: {kind.replace('_', ' ')}: {total}, in {', '.join(names[:3])}{more}")
        files = self._pin.files if self._pin else self._files
        manifest = {
            "format": FORMAT,
            "sha256": digest,
            "arrays": self._arrays,
            "info": self.info,
            "counts": self.counts,
            "files": {name: vars(file) for name, file in files.items()},
        }
        if self._aliased and self.true_subjects and not in_image:
            manifest["true_subjects"] = self.true_subjects
        (self._folder / MANIFEST).write_text(json.dumps(manifest, sort_keys=True), encoding="utf-8")
