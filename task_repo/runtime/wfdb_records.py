"""The one reader of WFDB records, on wfdb. It asks for exactly the files that a header names."""

import contextlib
import math
import posixpath
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from runtime.faults import Fault
from runtime.wfdb_headers import Header, Unreadable, read_header

MAX_SAMPLES = 1 << 30  # of one record, over all its leads
Fetch = Callable[[str], Path]  # from a file's path in its source, as `partial(build.fetch, source)` does
_PACKED_BYTES = {"212": 3 / 2, "310": 4 / 3, "311": 4 / 3}  # for each sample, by format
_IN_A_MILLIVOLT = {
    spelling: count
    for short, long, count in (("", "", 1e-3), ("m", "milli", 1.0), ("u", "micro", 1e3), ("n", "nano", 1e6))
    for spelling in (f"{short}v", f"{long}volt", f"{long}volts")
}


@dataclass(frozen=True)
class Lead:
    name: str  # empty if the header gives none
    per_frame: int
    samples: NDArray[np.int32]  # as stored, with the format's mark where one is missing; 0 between segments
    millivolts: NDArray[np.float64]  # NaN where a sample is missing


@dataclass(frozen=True)
class Signals:
    """A record's channels of voltage, each at its own rate."""

    name: str
    frame_rate: float
    leads: list[Lead]
    notes: Counter[str]  # what was repaired, left out or found amiss; hand it to `Build.note`

    @property
    def fs(self) -> float:
        """The lowest rate that holds every sample of every lead. It is an `int` where it can be."""
        rate = round(self.frame_rate * self._per_frame, 8)
        return int(rate) if rate == int(rate) else rate

    @property
    def _per_frame(self) -> int:
        return math.lcm(*(lead.per_frame for lead in self.leads))

    def filled(self, first_lead: str = "") -> tuple[tuple[str, ...], NDArray[np.float32], Counter[str]]:
        """The leads' names, their millivolts as (samples, leads) at `fs`, and the notes with this step's.

        Missing samples, and those that a slower lead lacks, lie on the line between their neighbours. A lead
        with no sample at all is left out. `first_lead` comes first, in whatever letter case.
        """
        notes, columns = self.notes.copy(), []
        length = len(self.leads[0].millivolts) // self.leads[0].per_frame * self._per_frame
        for lead in sorted(
            self.leads, key=lambda lead: not first_lead or lead.name.lower() != first_lead.lower()
        ):
            values, step = lead.millivolts, self._per_frame // lead.per_frame
            missing = int(np.count_nonzero(np.isnan(values)))
            if missing == len(values):
                notes["empty_leads_left_out"] += 1
                continue
            if missing or step > 1:
                known = np.flatnonzero(~np.isnan(values))
                values = np.interp(np.arange(length), known * step, values[known])
                notes.update(missing_samples_filled=missing, slower_leads_interpolated=int(step > 1))
            columns.append((lead.name, values))
        if not columns:
            raise Unreadable(f"Every sample of the record {self.name} is missing. Leave it out.")
        signal = np.empty((length, len(columns)), np.float32)
        for column, (_, values) in enumerate(columns):
            signal[:, column] = values
        return tuple(name for name, _ in columns), signal, +notes


@dataclass(frozen=True)
class Annotations:
    positions: NDArray[np.int64]  # in samples at the signals' `fs`, ascending
    symbols: NDArray[np.str_]


def in_folder(folder: Path) -> Fetch:
    """For records that lie on this machine and need no pin."""

    def fetch(file: str) -> Path:
        if not (folder / file).is_file():
            raise Fault(f"There is no file {folder / file}. Check the record's name and its header.")
        return folder / file

    return fetch


def read_signals(fetch: Fetch, name: str, *, gain: float | None = None) -> Signals:
    """The record whose header is `name`.hea. `gain`, in steps a millivolt, overrules the header's."""
    notes = Counter[str]()
    with _blaming(name):
        header = read_header(fetch(f"{name}.hea"))
        read = _read_segments if header.segments else _read_leads
        channels = read(fetch, posixpath.dirname(name), header, gain, notes)
        if not (leads := [lead for lead in channels if isinstance(lead, Lead)]):
            raise Unreadable("none of its channels is in a unit of voltage")
    notes["other_channels_left_out"] = len(channels) - len(leads)
    return Signals(name, header.fs, leads, +notes)


def read_annotations(fetch: Fetch, signals: Signals, extension: str = "atr") -> Annotations:
    """A record's annotations, which may count time at a rate of their own."""
    from runtime.wfdb_library import wfdb

    file = fetch(f"{signals.name}.{extension}")
    with _blaming(signals.name), _staged({"r.atr": file}) as stem, _decoding(file.name):
        stored = wfdb.rdann(str(stem), "atr", return_label_elements=["label_store"])
        stored.label_store, kinds = np.unique(stored.label_store, return_inverse=True)
        stored.set_label_elements("symbol")  # once for each kind, as pandas is slow at it
    positions = np.rint(stored.sample * (signals.fs / (stored.fs or signals.frame_rate))).astype(np.int64)
    order = np.argsort(positions, kind="stable")
    return Annotations(positions[order], np.array(stored.symbol, str)[kinds[order]])


def _read_leads(
    fetch: Fetch, folder: str, header: Header, gain: float | None, notes: Counter[str]
) -> list[Lead | str]:
    """Of a channel that is no voltage, only the name."""
    from runtime.wfdb_library import wfdb

    if not header.leads:
        return []
    _limit((header.length or 0) * len(header.leads))
    alias = {file: f"{number}.dat" for number, file in enumerate(dict.fromkeys(x.file for x in header.leads))}
    files = {alias[file]: fetch(posixpath.join(folder, file)) for file in alias}
    with _staged(files) as stem, _decoding(", ".join(alias)):
        _write_header(stem, header, alias)
        stored = wfdb.rdrecord(str(stem), physical=False, smooth_frames=False, return_res=32)
    for file, path in files.items():  # wfdb would repeat what there is of a very short packed file
        own = [at for at, name in enumerate(stored.file_name) if name == file]
        needed = sum(len(stored.e_d_signal[at]) for at in own) * _PACKED_BYTES.get(stored.fmt[own[0]], 0)
        if path.stat().st_size < (stored.byte_offset[own[0]] or 0) + int(needed):
            raise Unreadable(f"{path.name} is shorter than its header says")
    wrong = sum(
        stated is not None and not skew and (int(samples.sum(dtype=np.int64)) - stated) % 65536 != 0
        for samples, stated, skew in zip(stored.e_d_signal, stored.checksum, stored.skew, strict=True)
    )
    if header.mended and (wrong or stored.sig_len not in (header.possible_lengths or [stored.sig_len])):
        raise Unreadable("lines of its header ran together, and its samples do not fit what is left of them")
    notes.update(wrong_checksums=wrong, headers_mended=int(header.mended))
    scales = [_IN_A_MILLIVOLT.get(line.unit.lower()) for line in header.leads]
    stored.adc_gain = [gain or own * (scale or 1) for own, scale in zip(stored.adc_gain, scales, strict=True)]
    channels = zip(scales, stored.sig_name, stored.samps_per_frame, stored.e_d_signal, strict=True)
    return [
        Lead(name or "", per_frame, samples, millivolts) if scale else name or ""
        for (scale, name, per_frame, samples), millivolts in zip(
            channels, stored.dac(expanded=True), strict=True
        )
    ]


def _read_segments(
    fetch: Fetch, folder: str, header: Header, gain: float | None, notes: Counter[str]
) -> list[Lead | str]:
    """Joined here, since wfdb joins segments of different units as if they had the same."""
    by_name, frames, start = header.segments[0][1] == 0, sum(length for _, length in header.segments), 0
    joined: dict[object, Lead | str] = {}
    for segment, length in header.segments:
        start += length
        if segment == "~":
            continue
        own = read_header(fetch(posixpath.join(folder, f"{segment}.hea")))
        if length == 0:  # the layout: it holds no samples, and gives the leads' order
            joined = dict.fromkeys(_numbered(_names(own)), "") | joined
            continue
        channels = _read_leads(fetch, folder, own, gain, notes)
        names = [lead.name if isinstance(lead, Lead) else lead for lead in channels]
        for key, lead in zip(_numbered(names) if by_name else range(len(names)), channels, strict=True):
            whole = joined.setdefault(key, "")
            if isinstance(lead, str):
                continue
            if isinstance(whole, str):
                size = _limit(frames * lead.per_frame * len(joined)) // len(joined)
                whole = Lead(lead.name, lead.per_frame, np.zeros(size, np.int32), np.full(size, np.nan))
                joined[key] = whole
            size, end = length * lead.per_frame, start * lead.per_frame
            if own.fs != header.fs or whole.per_frame != lead.per_frame or len(lead.samples) < size:
                raise Unreadable(f"its segment {segment} has another rate or length than its header gives")
            whole.samples[end - size : end] = lead.samples[:size]
            whole.millivolts[end - size : end] = lead.millivolts[:size]
    return list(joined.values())


def _names(header: Header) -> list[str]:
    from runtime.wfdb_library import wfdb

    with _staged({}) as stem, _decoding("its layout"):
        _write_header(stem, header, {line.file: "~" for line in header.leads})
        return [name or "" for name in wfdb.rdheader(str(stem)).sig_name]


def _numbered(names: list[str]) -> list[tuple[str, int]]:
    return [(name, names[:at].count(name)) for at, name in enumerate(names)]


def _limit(samples: int) -> int:
    if samples > MAX_SAMPLES:
        raise Unreadable(f"it has more than the limit of {MAX_SAMPLES:,} samples")
    return samples


def _write_header(stem: Path, header: Header, alias: dict[str, str]) -> None:
    lines = [f"r {len(header.leads)} {header.fs:f} {header.length or ''}"]
    lines += [f"{alias[line.file]} {line.fields}" for line in header.leads]
    stem.with_suffix(".hea").write_text("\n".join(lines), encoding="utf-8")


@contextlib.contextmanager
def _staged(files: dict[str, Path]) -> Iterator[Path]:
    """The stem of a record `r` with these files: wfdb then reads no other, whatever their names are."""
    with tempfile.TemporaryDirectory(prefix="wfdb-") as folder:
        for name, file in files.items():
            Path(folder, name).symlink_to(file.absolute())
        try:
            yield Path(folder, "r")
        except OSError as error:
            error.filename = error.filename or folder  # so that a full disk is told from the cache's
            raise


@contextlib.contextmanager
def _decoding(files: str) -> Iterator[None]:
    try:
        yield
    except (OSError, MemoryError):  # the machine's fault, not the record's
        raise
    except Exception as error:  # wfdb raises bare exceptions
        raise Unreadable(f"wfdb cannot read {files} ({type(error).__name__}: {error})") from error


@contextlib.contextmanager
def _blaming(name: str) -> Iterator[None]:
    try:
        yield
    except Unreadable as error:
        raise Unreadable(
            f"The record {name} cannot be read: {error}. Replace it, or leave it out."
        ) from error
