"""What the evaluator can learn about its workers from /proc. Without /proc it learns nothing."""

import contextlib
import os
import pwd
import re
import secrets
from collections.abc import Collection, Iterator
from pathlib import Path

_PRIVATE_MEMORY = re.compile(rb"^(?:RssAnon|RssShmem|VmSwap):\s*(\d+) kB", re.MULTILINE)
_WORKER_UIDS = range(40_000, 60_000)


def _pids() -> Iterator[int]:
    if os.path.isdir("/proc"):
        yield from (int(name) for name in os.listdir("/proc") if name.isdigit())


def usage(groups: Collection[int]) -> tuple[int, int]:
    """Live processes in these process groups, and their memory in bytes, mapped files aside."""
    count = memory = 0
    for pid in _pids():
        with contextlib.suppress(OSError):
            if os.getpgid(pid) not in groups:
                continue
            # Any thread will do, but the first may have ended and then reports nothing.
            for thread in os.listdir(f"/proc/{pid}/task"):
                if sizes := _PRIVATE_MEMORY.findall(Path(f"/proc/{pid}/task/{thread}/status").read_bytes()):
                    count += 1
                    memory += sum(map(int, sizes)) << 10
                    break
    return count, memory


def unused_uid(taken: Collection[int]) -> int:
    """A user without account, sudo or process. Random, as containers share one count for each user."""
    busy = {*taken, *(account.pw_uid for account in pwd.getpwall())}
    for pid in _pids():
        with contextlib.suppress(OSError):
            busy.add(os.stat(f"/proc/{pid}").st_uid)
    while (uid := secrets.choice(_WORKER_UIDS)) in busy:
        pass
    return uid
