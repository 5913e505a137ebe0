"""Long commands: show that they are alive, and stop all of them when the user interrupts."""

import contextlib
import os
import subprocess
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from ecg_edgebench.errors import progress

HEARTBEAT_SECONDS = 30
LIFELINE_VARIABLE = "ECG_EDGEBENCH_LIFELINE"  # asks the runtime to end when its input does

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


@contextlib.contextmanager
def side_by_side(jobs: int) -> Iterator[ThreadPoolExecutor]:
    """Threads whose processes and containers are stopped when the caller fails or is interrupted."""
    with ThreadPoolExecutor(jobs) as pool:
        try:
            yield pool
        except BaseException:
            pool.shutdown(wait=False, cancel_futures=True)
            stop_all()
            raise


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def memory_mib() -> int:
    return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") >> 20


def run_with_heartbeat(command: list[str], variables: Mapping[str, str], **options: Any) -> tuple[int, str]:
    """Its exit status, and its output if that was piped. It has our environment, and these variables."""
    started = time.monotonic()
    # We hold the other end of its input and write nothing, so that input ends when we do, however that is.
    theirs, ours = os.pipe()
    options["env"] = {**os.environ, **variables, LIFELINE_VARIABLE: "1"}
    with (
        open(theirs, "rb") as lifeline,
        open(ours, "wb"),
        subprocess.Popen(command, stdin=lifeline, text=True, errors="replace", **options) as process,
    ):
        try:
            with stoppable(process.terminate):
                while True:
                    with contextlib.suppress(subprocess.TimeoutExpired):
                        printed, _ = process.communicate(timeout=HEARTBEAT_SECONDS)
                        return process.returncode, printed or ""
                    progress(f"  still running after {time.monotonic() - started:.0f} s")
        finally:
            process.terminate()  # after an interrupt; a judge then stops its workers
            if process.stdout:
                process.stdout.close()  # or its last words could fill the pipe
            process.wait()  # until it has removed its files; after an interrupt, `Popen` would not wait
