"""The one way to read a record, in WFDB's format or as an EDF file."""

import contextlib
from collections.abc import Sequence
from pathlib import Path

from runtime.faults import Fault, Missing
from runtime.reading.edf_records import is_edf, read_edf
from runtime.reading.signals import Fetch, Signals
from runtime.reading.wfdb_records import read_annotations, read_wfdb

__all__ = ["in_folder", "read_annotations", "read_signals"]


def in_folder(folder: Path) -> Fetch:
    """For records that lie on this machine and need no pin."""

    def fetch(file: str) -> Path:
        if not (folder / file).is_file():
            raise Missing(f"There is no file {folder / file}. Check the record's name and its header.")
        return folder / file

    return fetch


def read_signals(
    fetch: Fetch, name: str, *, gain: float | None = None, leads: Sequence[str] | None = None
) -> Signals:
    """The WFDB record whose header is `name`.hea, or the file `name` if that ends in .edf or .bdf.

    With `leads`, only those are kept, in that order, and no other channel sets the rate. `gain`, in steps a
    millivolt, overrules the header's.
    """
    if not is_edf(name):
        return read_wfdb(fetch, name, gain, leads)
    with contextlib.suppress(Fault):  # some databases put a WFDB header beside an EDF file, to correct it
        return read_wfdb(fetch, name, gain, leads)
    return read_edf(fetch, name, gain, leads)
