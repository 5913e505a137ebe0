"""Long commands: show that they are alive, and stop all of them when the user interrupts."""

import contextlib
import subprocess
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any

from ecg_edgebench.errors import progress

HEARTBEAT_SECONDS = 30

interrupted = threading.Event()  # whatever ends after this is set may have been cut short
_stoppers: list[Callable[[], object]] = []


@contextlib.contextmanager
def stoppable(stop: Callable[[], object]) -> Iterator[None]:
    """An interrupt reaches only the main thread, which then calls `stop` for the others."""
    _stoppers.append(stop)
    try:
        if interrupted.is_set():
            raise KeyboardInterrupt
        yield
    finally:
        _stoppers.remove(stop)


def stop_all() -> None:
    interrupted.set()
    for stop in list(_stoppers):
        with contextlib.suppress(OSError):  # it has just ended by itself
            stop()


def run_with_heartbeat(command: list[str], **options: Any) -> tuple[int, str]:
    """Its exit status, and its output if that was piped."""
    started = time.monotonic()
    with subprocess.Popen(
        command, stdin=subprocess.DEVNULL, text=True, errors="replace", **options
    ) as process:
        try:
            with stoppable(process.terminate):
                while True:
                    with contextlib.suppress(subprocess.TimeoutExpired):
                        printed, _ = process.communicate(timeout=HEARTBEAT_SECONDS)
                        return process.returncode, printed or ""
                    progress(f"  still running after {time.monotonic() - started:.0f} s")
        finally:
            process.terminate()  # after an interrupt; a judge then stops its workers
