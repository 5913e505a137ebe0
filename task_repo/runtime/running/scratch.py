"""A trial's temporary files: whether there is room for them, and their removal."""

import contextlib
import errno
import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

from runtime.faults import Fault, Rejected, full_disk

LEAST_ROOM = 32 << 20  # on the disk of temporary files; with less, no failure is a submission's


def _require_room() -> None:
    disk = shutil.disk_usage(tempfile.gettempdir())
    if disk.total and disk.free < LEAST_ROOM:
        raise full_disk(f"{tempfile.gettempdir()} (TMPDIR, where a judge needs {LEAST_ROOM >> 20} MiB)")


@contextlib.contextmanager
def blaming_a_full_disk() -> Iterator[None]:
    """Around a trial. What is still in use once its folder is gone, the submission did not write."""
    _require_room()
    try:
        yield
    except (Rejected, Fault, OSError) as error:
        _require_room()
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise full_disk(f"{tempfile.gettempdir()} (TMPDIR)") from error
        raise


def shared_memory_of(uid: int) -> list[Path]:
    with contextlib.suppress(OSError):
        return [path for path in Path("/dev/shm").iterdir() if path.lstat().st_uid == uid]
    return []


def remove(folder: Path, *others: Path) -> None:
    # `shutil.rmtree` fails on a tree as deep as a worker can make.
    removal: list[str | Path] = ["rm", "-rf", "--", folder, *others]
    system_programs = {"PATH": os.defpath}
    if subprocess.run(removal, capture_output=True, env=system_programs).returncode:
        # Without root, a worker can make a folder that its owner may not list.
        subprocess.run(["chmod", "-R", "u+rwx", folder], capture_output=True, env=system_programs)
        subprocess.run(removal, capture_output=True, env=system_programs)
    if os.path.lexists(folder):
        raise Fault(f"Cannot remove {folder}, where a later worker could read. Check that disk.")
