"""Run a long command, showing that it is still alive."""

import subprocess
import time
from typing import Any

from ecg_edgebench.errors import progress

HEARTBEAT_SECONDS = 30


def run_with_heartbeat(command: list[str], **options: Any) -> tuple[int, str]:
    """Its exit status, and its output if that was piped."""
    started = time.monotonic()
    with subprocess.Popen(
        command, stdin=subprocess.DEVNULL, text=True, errors="replace", **options
    ) as process:
        try:
            while True:
                try:
                    printed, _ = process.communicate(timeout=HEARTBEAT_SECONDS)
                    return process.returncode, printed or ""
                except subprocess.TimeoutExpired:
                    progress(f"  still running after {time.monotonic() - started:.0f} s")
        finally:
            process.terminate()  # after an interrupt; a judge then stops its workers
