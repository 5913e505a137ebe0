"""An export's folder, which may hold other tasks already."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from ecg_edgebench.files import new_folder


@contextlib.contextmanager
def new_task_folder(out: Path, name: str) -> Iterator[Path]:
    """A folder to fill, which becomes `out/name`. A failure leaves `out` as it was, or absent."""
    missing = [folder for folder in (out / name).parents if not folder.exists()]
    try:
        with new_folder(out / name) as folder:
            yield folder
    except BaseException:
        for made in missing:
            with contextlib.suppress(OSError):  # another export may be using it
                made.rmdir()
        raise
