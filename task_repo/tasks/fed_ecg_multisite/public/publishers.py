"""Each publisher's layout: where its recordings are listed, and where their diagnoses stand."""

import contextlib
import csv
import dataclasses
import re
import shutil
import tarfile
import zlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Any, Protocol, TypeVar

import numpy as np

from public.labels import LabelMap
from public.rules import Excluded, Facts, Stored
from public.stored import read_stored
from runtime.faults import Fault, Missing
from runtime.reading.signals import Unreadable
from runtime.reading.wfdb_headers import read_comments, read_header
from runtime.sources.fetch import DOWNLOADS_AT_ONCE, file_digest
from runtime.sources.mirrors import configured_mirror, is_remote
from runtime.sources.parallel import in_order

Item = TypeVar("Item")
Result = TypeVar("Result")
READ_AHEAD = 64
SUMS = "SHA256SUMS.txt"


class Files(Protocol):
    """What a publisher needs of a `Build`."""

    protocol: dict[str, Any]
    scratch: Path

    def fetch_unpinned(self, source: str, file: str) -> Path: ...
    def reach(self, source: str, file: str) -> None: ...
    def discard(self, *paths: Path) -> None: ...


def read_many(read: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
    """In order and with bounded memory, but several at once: downloads of small files mostly wait."""
    if is_remote(configured_mirror()):
        return in_order(read, items, DOWNLOADS_AT_ONCE, READ_AHEAD)
    return map(read, items)


class Publisher(ABC):
    """A recording is known by its path below the source, without a suffix."""

    site: str
    vocabulary: str

    def __init__(self, files: Files, source: str) -> None:
        self.files = files
        self.source = source
        self.labels_of = LabelMap(files.protocol, self.vocabulary)

    @abstractmethod
    def listing(self) -> list[str]:
        """Every recording of the release, in the order that the paper numbers them."""

    @abstractmethod
    def facts(self, path: str) -> Facts: ...

    @abstractmethod
    def signal(self, path: str) -> Stored: ...

    @abstractmethod
    def try_recordings(self) -> None:
        """Fail now if the recordings could not be fetched later."""

    def fetch(self, file: str) -> Path:
        return self.files.fetch_unpinned(self.source, file)

    def table(self, name: str, *columns: str) -> list[dict[str, str]]:
        file = self.fetch(name)
        with file.open(encoding="utf-8-sig", errors="replace", newline="") as stream:
            try:
                rows = [{column: row.get(column) for column in columns} for row in csv.DictReader(stream)]
            except csv.Error:
                rows = []
        if not rows or any(None in row.values() for row in rows):
            self.files.discard(file)
            raise Fault(
                f"{name} of {self.source} is damaged: every row needs the columns {', '.join(columns)}. "
                "Replace it with the publisher's file."
            )
        return [{column: str(cell).strip() for column, cell in row.items()} for row in rows]


class Wfdb(Publisher):
    gain: float | None = None

    def signal(self, path: str) -> Stored:
        stored = read_stored(self.fetch, path, self.gain)
        # The paper looks at no checksum, so a wrong one must not exclude what the publisher really released.
        if not stored.intact and self._as_published(path):
            return dataclasses.replace(stored, intact=True)
        return stored

    def try_recordings(self) -> None:
        for path in self.listing()[:1]:
            self.fetch(f"{path}.hea")

    @cached_property
    def sums(self) -> dict[str, str]:
        """Each file's SHA-256, if the release lists them."""
        try:
            lines = [line.split() for line in self._lines(SUMS)]
        except Missing:
            return {}
        return {words[-1].removeprefix("*").removeprefix("./"): words[0] for words in lines}

    def _lines(self, file: str) -> list[str]:
        text = self.fetch(file).read_text(encoding="utf-8-sig", errors="replace")
        return [line.strip() for line in text.splitlines() if line.strip()]

    def files_of(self, path: str) -> list[str]:
        """A recording's header, and the files that it names if it is readable."""
        try:
            named = {lead.file for lead in read_header(self.fetch(f"{path}.hea")).leads}
        except Unreadable:
            named = set()
        return [f"{path}.hea", *(str(PurePosixPath(path).with_name(file)) for file in sorted(named))]

    def _as_published(self, path: str) -> bool:
        return all(self.sums.get(file) == file_digest(self.fetch(file)) for file in self.files_of(path))

    def locate(self, path: str) -> str:
        """Where the release really keeps a recording that a split table expects at `path`."""
        return path

    def discard(self, path: str) -> None:
        for file in self.files_of(path):
            with contextlib.suppress(Missing):
                self.files.discard(self.fetch(file))


class PtbXl(Wfdb):
    site, vocabulary = "ptbxl", "scp"

    def __init__(self, files: Files, source: str) -> None:
        super().__init__(files, source)
        rows = self.table("ptbxl_database.csv", "filename_hr", "patient_id", "age", "scp_codes")
        self._rows = {row["filename_hr"]: row for row in rows}

    def listing(self) -> list[str]:
        return list(self._rows)

    def facts(self, path: str) -> Facts:
        if path not in self._rows:
            raise Excluded("unreadable", "ptbxl_database.csv has no row for it")
        row = self._rows[path]
        codes = re.findall(r"'([^']+)'\s*:", row["scp_codes"])  # whatever their likelihood, 0 included
        return Facts(row["patient_id"].removesuffix(".0"), self.labels_of(codes), row["age"])

    def discard(self, path: str) -> None:
        super().discard(path)
        self.files.discard(self.fetch("ptbxl_database.csv"))


class Challenge(Wfdb):
    """The PhysioNet Challenge's layout: the diagnoses are comments in each header. Patients are unnamed."""

    folder: str
    vocabulary = "snomed"
    needs_sex = True

    def listing(self) -> list[str]:
        # Preferred: a RECORDS file of the Challenge is reported to name a recording that it lacks.
        paths = [name.removesuffix(".hea") for name in self.sums if name.endswith(".hea")]
        return sorted({path for path in paths or self._records("") if path.startswith(self.folder)})

    def _records(self, folder: str) -> Iterator[str]:
        for path in (folder + line for line in self._lines(f"{folder}RECORDS")):
            if not path.endswith("/"):
                yield path
            elif path.startswith(self.folder) or self.folder.startswith(path):
                yield from self._records(path)

    def locate(self, path: str) -> str:
        try:
            self.fetch(f"{path}.hea")
        except Missing as absent:
            name = PurePosixPath(path).name
            try:
                return next(other for other in self.listing() if PurePosixPath(other).name == name)
            except (Missing, StopIteration):
                raise absent from None
        return path

    def facts(self, path: str) -> Facts:
        try:
            comments = read_comments(self.fetch(f"{path}.hea"))
        except Missing as absent:
            if self.sums:
                raise
            raise Excluded("absent", "a RECORDS file names it, but the release lacks it") from absent
        if "dx" not in comments:
            raise Excluded("unreadable", "its header has no Dx comment")
        sex = comments.get("sex", "") if self.needs_sex else None
        labels = self.labels_of(comments["dx"].split(","))
        return Facts(PurePosixPath(path).name, labels, comments.get("age", ""), sex)


class Shaoxing(Challenge):
    site, folder = "shaoxing", "WFDBRecords/"


class Georgia(Challenge):
    site, folder = "georgia", "training/georgia/"
    gain = 1000.0  # the first release's headers say 4880 for the same samples


class Cpsc(Challenge):
    site, folder, vocabulary, needs_sex = "cpsc", "training/cpsc_2018/", "cpsc", False


class Sph(Publisher):
    """One HDF5 file for each recording. The publisher packs them in one archive; a mirror may do either."""

    site, vocabulary = "sph", "aha"
    ARCHIVE = "records.tar.gz"

    def __init__(self, files: Files, source: str) -> None:
        super().__init__(files, source)
        rows = self.table("metadata.csv", "ECG_ID", "AHA_Code", "Patient_ID", "Age")
        self._rows = {f"records/{row['ECG_ID']}": row for row in rows}
        self._unpacked: Path | None = None

    def listing(self) -> list[str]:
        return list(self._rows)

    def facts(self, path: str) -> Facts:
        row = self._rows[path]
        return Facts(row["Patient_ID"], self.labels_of(re.split("[;+]", row["AHA_Code"])), row["Age"])

    @cached_property
    def _in_archive(self) -> bool:
        with contextlib.suppress(Missing):
            return not (configured_mirror() and self.fetch(f"{self.listing()[0]}.h5"))
        return True

    def try_recordings(self) -> None:
        if self._in_archive:
            self.files.reach(self.source, self.ARCHIVE)

    def open_records(self) -> None:
        if self._in_archive:
            self._unpacked = self.files.scratch / "sph"
            if not self._unpacked.is_dir():
                self._unpack(self.fetch(self.ARCHIVE), self._unpacked)

    def _unpack(self, archive: Path, target: Path) -> None:
        partial = target.with_suffix(".partial")
        partial.mkdir(parents=True, exist_ok=True)
        try:
            with tarfile.open(archive, "r|*") as members:
                for member in members:
                    if member.isfile() and member.name.endswith(".h5"):
                        content = members.extractfile(member)
                        assert content
                        with (partial / PurePosixPath(member.name).name).open("wb") as copy:
                            shutil.copyfileobj(content, copy)
        except (tarfile.TarError, EOFError, zlib.error) as error:
            self.files.discard(archive)
            raise Fault(f"{self.ARCHIVE} of {self.source} is damaged: {error}. Fetch it again.") from error
        partial.rename(target)

    def signal(self, path: str) -> Stored:
        import h5py  # slow to import, and only this site needs it

        name = f"{PurePosixPath(path).name}.h5"
        file = self._unpacked / name if self._unpacked else self.fetch(f"{path}.h5")
        if not file.exists():
            shutil.rmtree(file.parent, ignore_errors=True)
            raise Fault(f"{self.ARCHIVE} of {self.source} has no {name}. Replace it with the publisher's.")
        try:
            with h5py.File(file) as content:
                samples = np.asarray(content["ecg"])
            millivolts = samples.astype(np.float64)
        except (OSError, KeyError, TypeError, ValueError) as error:
            raise Excluded("unreadable", f"{name} is no HDF5 file with numbers under `ecg`") from error
        # The files name neither leads nor rate: the publisher gives the standard twelve, at 500 Hz.
        leads = self.files.protocol["leads"]
        if samples.ndim != 2 or len(samples) != len(leads):
            raise Excluded("wrong_leads", f"its shape is {samples.shape}")
        return Stored(samples, millivolts, leads, 500)


WFDB_PUBLISHERS: dict[str, type[Wfdb]] = {
    "cpsc": Cpsc,
    "georgia": Georgia,
    "ptbxl": PtbXl,
    "ptbxl_103": PtbXl,
    "shaoxing": Shaoxing,
}


def open_publishers(files: Files, sources: Sequence[str]) -> list[Publisher]:
    """Every source is tried first, so that a build does not fail at its last source after hours."""
    publishers: list[Publisher] = [WFDB_PUBLISHERS.get(source, Sph)(files, source) for source in sources]
    for publisher in publishers:
        publisher.try_recordings()
    for publisher in publishers:
        if isinstance(publisher, Sph):
            publisher.open_records()
    return publishers
