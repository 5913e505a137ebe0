"""The record that `run` keeps of each run, and the lock that tells a live run from one that was killed."""

import fcntl
from pathlib import Path

from ecg_edgebench.files import to_json, write_atomically
from ecg_edgebench.results.requests import RUN_LOCK, RUN_RECORD, RunRecord
from ecg_edgebench.schema import read_stored


def read(folder: Path) -> RunRecord | None:
    """None for a run that something else started, or a release that kept no record."""
    file = folder / RUN_RECORD
    return read_stored(RunRecord, file) if file.is_file() else None


def write(folder: Path, record: RunRecord) -> None:
    write_atomically(folder / RUN_RECORD, to_json(record.as_json()))


def update(folder: Path, **changes: object) -> None:
    write(folder, read_stored(RunRecord, folder / RUN_RECORD).model_copy(update=changes))


def is_held(folder: Path) -> bool:
    try:
        with (folder / RUN_LOCK).open("rb") as lock:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except FileNotFoundError:
        return False
    except BlockingIOError:
        return True
    return False
