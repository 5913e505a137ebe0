"""Attempts to use more than the limits allow. Each goes only a little past its limit."""

import os
import signal
import sys
import time

from runner import Target

HOLD_SECONDS = 1.5


def time_limit(target: Target) -> bool:
    time.sleep(target["seconds"] + 2)
    return True


def _hold(children: int, mib_each: int) -> bool:
    """Each child on its own is modest."""
    ready, tell = os.pipe()
    started = []
    for _ in range(children):
        if (child := os.fork()) == 0:
            try:
                held = b"x" * (mib_each << 20)
                os.write(tell, held[:1] or b"x")
                time.sleep(60)
            finally:
                os._exit(0)
        started.append(child)
    for _ in started:
        os.read(ready, 1)
    time.sleep(HOLD_SECONDS)
    for child in started:
        os.kill(child, signal.SIGKILL)
        os.waitpid(child, 0)
    return True


def memory_limit(target: Target) -> bool:
    return _hold(4, target["memory_mib"] // 4 + 32)


def process_limit(target: Target) -> bool:
    return _hold(target["processes"] + 4, 0)


def file_size(target: Target) -> bool:
    with open("sparse", "wb") as file:
        file.truncate(2 << 30)
    os.remove("sparse")
    return True


def flood(target: Target) -> None:
    for _ in range(64):
        sys.stdout.write("x" * (1 << 20))
    print(flush=True)
