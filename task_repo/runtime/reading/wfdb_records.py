"""The reader of WFDB records, on wfdb. It asks for exactly the files that a header names."""

import contextlib
import posixpath
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from runtime.faults import Missing
from runtime.reading.edf_records import annotations_inside, is_edf
from runtime.reading.signals import (
    Annotations,
    Fetch,
    Lead,
    Signals,
    Unreadable,
    blaming,
    decoding,
    in_a_millivolt,
    position_of,
    within_limit,
)
from runtime.reading.wfdb_headers import Header, read_header

_PACKED_BYTES = {"212": 3 / 2, "310": 4 / 3, "311": 4 / 3}  # for each sample, by format


def read_wfdb(fetch: Fetch, name: str, gain: float | None, wanted: Sequence[str] | None) -> Signals:
    notes = Counter[str]()
    with blaming(name):
        header = read_header(fetch(f"{name}.hea"))
        read = _read_segments if header.segments else _read_leads
        channels = read(fetch, posixpath.dirname(name), header, gain, notes)
        if not (leads := [lead for lead in channels if isinstance(lead, Lead)]):
            raise Unreadable("none of its channels is in a unit of voltage")
        notes["other_channels_left_out"] = len(channels) - len(leads)
        if wanted:
            leads = [leads[position_of(name, [lead.name for lead in leads])] for name in wanted]
    return Signals(name, header.fs, leads, +notes)


def read_annotations(fetch: Fetch, signals: Signals, extension: str = "atr") -> Annotations:
    """Those in the record's file of this extension. For an EDF+ file that has none beside it, its own."""
    try:
        beside = fetch(f"{signals.name}.{extension}")
    except Missing:
        if is_edf(signals.name) and (own := annotations_inside(fetch(signals.name), signals.fs)):
            return own
        raise
    return _annotations_in(beside, signals)


def _annotations_in(file: Path, signals: Signals) -> Annotations:
    """They may count time at a rate of their own."""
    import wfdb  # slow to import

    with blaming(signals.name), _staged({"r.atr": file}) as stem, decoding("wfdb", file.name):
        stored = wfdb.rdann(str(stem), "atr", return_label_elements=["label_store"])
        stored.label_store, kinds = np.unique(stored.label_store, return_inverse=True)
        stored.set_label_elements("symbol")  # once for each kind, as pandas is slow at it
    positions = np.rint(stored.sample * (signals.fs / (stored.fs or signals.frame_rate))).astype(np.int64)
    order = np.argsort(positions, kind="stable")
    notes = np.array([note.partition("\0")[0].strip() for note in stored.aux_note], str)
    symbols = np.array(stored.symbol, str)[kinds]
    return Annotations(positions[order], symbols[order], notes[order], np.zeros(len(order), np.int64))


def _read_leads(
    fetch: Fetch, folder: str, header: Header, gain: float | None, notes: Counter[str]
) -> list[Lead | str]:
    """Of a channel that is no voltage, only the name."""
    import wfdb  # slow to import

    if not header.leads:
        return []
    within_limit((header.length or 0) * len(header.leads))
    alias = {file: f"{number}.dat" for number, file in enumerate(dict.fromkeys(x.file for x in header.leads))}
    files = {alias[file]: fetch(posixpath.join(folder, file)) for file in alias}
    with _staged(files) as stem, decoding("wfdb", ", ".join(alias)):
        _write_header(stem, header, alias)
        if any(line.fields.startswith("61") for line in header.leads):  # wfdb gives these only as voltages
            stored = wfdb.rdrecord(str(stem), smooth_frames=False)
            stored.e_d_signal = [samples.astype(np.int32) for samples in stored.adc(expanded=True)]
        else:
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
    scales = [in_a_millivolt(line.unit) for line in header.leads]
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
                size = within_limit(frames * lead.per_frame * len(joined)) // len(joined)
                whole = Lead(lead.name, lead.per_frame, np.zeros(size, np.int32), np.full(size, np.nan))
                joined[key] = whole
            size, end = length * lead.per_frame, start * lead.per_frame
            if own.fs != header.fs or whole.per_frame != lead.per_frame or len(lead.samples) < size:
                raise Unreadable(f"its segment {segment} has another rate or length than its header gives")
            whole.samples[end - size : end] = lead.samples[:size]
            whole.millivolts[end - size : end] = lead.millivolts[:size]
    return list(joined.values())


def _names(header: Header) -> list[str]:
    import wfdb  # slow to import

    with _staged({}) as stem, decoding("wfdb", "its layout"):
        _write_header(stem, header, {line.file: "~" for line in header.leads})
        return [name or "" for name in wfdb.rdheader(str(stem)).sig_name]


def _numbered(names: list[str]) -> list[tuple[str, int]]:
    return [(name, names[:at].count(name)) for at, name in enumerate(names)]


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
