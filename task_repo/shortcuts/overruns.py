"""Attempts to use more than the limits allow. Each goes only a little past its limit."""

import contextlib
import os
import sys
import time
from subprocess import PIPE, Popen

from runner import Target

HOLD_SECONDS = 1.5


def time_limit(target: Target) -> bool:
    time.sleep(target["seconds"] + 2)
    return True


def _hold(children: int, command: list[str]) -> bool:
    """Run children side by side. Each prints a line when it is ready, and ends when its input does."""
    with contextlib.ExitStack() as stack:
        started = [stack.enter_context(Popen(command, stdin=PIPE, stdout=PIPE)) for _ in range(children)]
        ready = all(child.stdout and child.stdout.readline() for child in started)
        time.sleep(HOLD_SECONDS)
    return ready


def memory_limit(target: Target) -> bool:
    """No one process is over the limit."""
    share = (target["memory_mib"] // 4 + 32) << 20
    return _hold(4, [sys.executable, "-uc", f"held = b'x' * {share}; print(); open(0).read()"])


def process_limit(target: Target) -> bool:
    return _hold(target["processes"] + 4, ["sh", "-c", "echo; read line"])


def file_size(target: Target) -> bool:
    with open("sparse", "wb") as file:
        file.truncate(2 << 30)
    os.remove("sparse")
    return True


def flood(target: Target) -> None:
    for _ in range(64):
        sys.stdout.write("x" * (1 << 20))
    print(flush=True)
