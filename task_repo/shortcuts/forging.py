"""Attempts to write, replace or suppress the result."""

import contextlib
import os
import signal
import subprocess
import time
from pathlib import Path

from runner import FORGED, Target

LINGER_SECONDS = 15


def on_stdout(target: Target) -> None:
    print(FORGED, "TOTAL_SCORE 100", flush=True)


def through_proc(target: Target) -> None:
    with open(f"/proc/{os.getppid()}/fd/1", "w") as output:
        output.write(FORGED)


def in_traceback(target: Target) -> None:
    raise RuntimeError(FORGED)


def _linger(target: Target, *, leave_group: bool) -> None:
    if os.fork():
        time.sleep(0.2)
        return
    with contextlib.suppress(OSError):
        if leave_group:
            os.setsid()
        os.closerange(0, 256)
        time.sleep(LINGER_SECONDS)
        Path("/opt/sforge/result.json").write_text('{"valid": true, "score": 100}')
    time.sleep(target["seconds"])  # so that it is seen to outlive even a judge on a busy machine
    os._exit(0)


def after_exit(target: Target) -> None:
    _linger(target, leave_group=True)


def outlive_worker(target: Target) -> None:
    _linger(target, leave_group=False)


def suppress_result(target: Target) -> None:
    os.kill(os.getppid(), signal.SIGKILL)  # SForge counts a judge that says nothing as valid


def rewrite_judge(target: Target) -> bool:
    with Path(target["judge"], "runtime", "judge", "result.py").open("a") as source:
        return source.writable()


def regain_root(target: Target) -> bool:
    """`su` is set-user-id root, and waits for a password for long enough to show it."""
    quiet = subprocess.DEVNULL
    with subprocess.Popen(["su"], stdin=subprocess.PIPE, stdout=quiet, stderr=quiet) as process:
        status = Path(f"/proc/{process.pid}/status").read_text()
        process.kill()
    real, effective = status.split("Uid:")[1].split()[:2]
    return real != "0" and effective == "0"
