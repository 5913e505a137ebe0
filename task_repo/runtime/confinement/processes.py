"""What the evaluator can learn about its workers from /proc. Without /proc it learns nothing."""

import contextlib
import os
import pwd
import re
import sys
from collections.abc import Collection, Iterator
from pathlib import Path

from runtime.confinement import linux

_RESIDENT = re.compile(rb"^(?:RssAnon|RssShmem|VmSwap):\s*(\d+) kB", re.MULTILINE)
_ALL_RESIDENT = re.compile(rb"^VmRSS:\s*(\d+) kB", re.MULTILINE)
_PROPORTIONAL = re.compile(rb"^(?:Pss_Anon|Pss_Shmem|SwapPss):\s*(\d+) kB", re.MULTILINE)
_PEAK = re.compile(rb"^VmHWM:\s*(\d+) kB", re.MULTILINE)
_MAPPED = re.compile(rb"^RssFile:\s*(\d+) kB", re.MULTILINE)
_WORKER_UIDS = range(40_000, 60_000)


def _pids() -> Iterator[int]:
    if os.path.isdir("/proc"):
        yield from (int(name) for name in os.listdir("/proc") if name.isdigit())


def _bytes(pattern: re.Pattern[bytes], file: Path) -> int:
    return sum(map(int, pattern.findall(file.read_bytes()))) << 10


def _resident(status: Path) -> int:
    """gVisor gives only the total, in which mapped files count too."""
    return _bytes(_RESIDENT, status) or _bytes(_ALL_RESIDENT, status)


def can_be_watched() -> bool:
    """Whether this machine shows what `members` reads."""
    try:
        return _resident(Path(f"/proc/self/task/{os.getpid()}/status")) > 0
    except OSError:
        return False


def members(groups: Collection[int]) -> dict[Path, int]:
    """The live processes of these process groups, with each one's memory in bytes, mapped files aside."""
    found = {}
    for pid in _pids():
        with contextlib.suppress(OSError):
            if os.getpgid(pid) not in groups:
                continue
            # Any thread will do, but the first may have ended and then reports nothing.
            for thread in Path(f"/proc/{pid}/task").iterdir():
                if size := _resident(thread / "status"):
                    found[thread] = size
                    break
    return found


def peak_memory(thread: Path) -> int:
    """The most that one of `members` has ever held, less the files that it has mapped now."""
    try:
        status = (thread / "status").read_bytes()
    except OSError:  # it has ended
        return 0
    return (sum(map(int, _PEAK.findall(status))) - sum(map(int, _MAPPED.findall(status)))) << 10


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def proportional_memory(resident: dict[Path, int]) -> int:
    """Their sum with pages shared after a fork counted once. Slower, so only for when it matters."""
    total = 0
    for thread, size in resident.items():
        try:
            with linux.reading_as(thread.stat()):
                total += _bytes(_PROPORTIONAL, thread / "smaps_rollup") or size
        except ProcessLookupError:
            continue
        except FileNotFoundError:  # it has ended, or this kernel has no such file
            total += size if thread.exists() else 0
        except OSError:  # it has closed itself to us
            total += size
    return total


def unused_uid(taken: Collection[int]) -> int:
    """A user without account, sudo or process. Random, as containers share one count for each user."""
    busy = {*taken, *(account.pw_uid for account in pwd.getpwall())}
    for pid in _pids():
        with contextlib.suppress(OSError):
            busy.add(os.stat(f"/proc/{pid}").st_uid)
    while (uid := _WORKER_UIDS[int.from_bytes(os.urandom(4)) % len(_WORKER_UIDS)]) in busy:
        pass
    return uid
