"""Stop a command while a submission runs, and see what is left of that submission."""

import contextlib
import os
import secrets
import signal
import subprocess
import sys
import time
from pathlib import Path

from ecg_edgebench.judging.submissions import pack
from support import write_model, write_run

SIGNALS = [signal.SIGHUP, signal.SIGINT, signal.SIGTERM, signal.SIGKILL]
LINGERING = """
import subprocess
def fit(train):
    subprocess.run(["sh", "-c", "trap '' HUP INT TERM; sleep {mark} & wait"])
predict = max
"""


def _marked(mark):
    """The submission's child and grandchild."""
    found = set()
    for file in Path("/proc").glob("[0-9]*/cmdline"):
        with contextlib.suppress(OSError):
            if mark.encode() in file.read_bytes():
                found.add(int(file.parent.name))
    return found


def _state(pid):
    """Its state's letter, and its parent."""
    with contextlib.suppress(OSError):
        state, parent = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[:2]
        return state, int(parent)
    return "Z", 0


def _within(seconds, condition):
    deadline = time.monotonic() + seconds
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.1)
    return condition()


def _holds(container, mark):
    with contextlib.suppress(OSError):  # another test's, which has ended
        return mark in str(container.top())


def as_in_a_terminal():
    """A shell's background job inherits ignored signals."""
    for number in SIGNALS[:3]:
        signal.signal(number, signal.SIG_DFL)


def _session_of(leader):
    """The living processes that the command started for itself, such as its judge."""
    found = []
    for file in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if os.getsid(pid := int(file.name)) == leader and _state(pid)[0] != "Z":
                found.append(pid)
    return found


def assert_nothing_outlives(
    arguments, number, folder, *, docker=None, whole_group=False, program=("-m", "ecg_edgebench"), workers=1
):
    """In `folder`, beside the repo of `new_task`, the submission is `slow` and its run is in `logs`."""
    mark = f"120.{secrets.randbelow(10**9):09}"
    source = (write_model(folder / "slow", LINGERING.format(mark=mark)) / "model.py").read_bytes()
    write_run(folder / "logs/runs/r", "mine", [(pack({"model.py": source}), 50, 1)])
    (folder / "tmp").mkdir()
    with (folder / "said").open("w") as said:
        command = subprocess.Popen(
            [sys.executable, *program, *arguments],
            cwd=folder,
            env=os.environ | {"TMPDIR": str(folder / "tmp")},
            stdout=said,
            stderr=said,
            start_new_session=True,
            preexec_fn=as_in_a_terminal,
        )
    try:
        _within(300, lambda: len(_marked(mark)) == 2 * workers or command.poll() is not None)
        pids = _marked(mark)
        assert len(pids) == 2 * workers, (folder / "said").read_text()
        pids |= {_state(pid)[1] for pid in pids}
        held = (
            [c.id for c in docker.containers.list(ignore_removed=True) if _holds(c, mark)] if docker else []
        )
        assert len(held) == bool(docker)
        results = Path(os.environ["ECG_EDGEBENCH_CACHE"], ".results/mine")
        stored = set(results.glob("*"))
        (os.killpg if whole_group else os.kill)(command.pid, number)

        def left():
            containers = [name for name in held if docker.api.containers(all=True, filters={"id": name})]
            return containers + [pid for pid in pids if _state(pid)[0] != "Z"]

        assert _within(5, lambda: not left()), left()
        assert command.wait(30) == (-number if number == signal.SIGKILL else 2)
    finally:
        command.kill()
        command.wait()
    assert _within(30 if number == signal.SIGKILL else 0, lambda: not _session_of(command.pid))
    assert "Traceback" not in (folder / "said").read_text()
    assert set(results.glob("*")) == stored
    left_over = os.listdir(folder / "tmp")
    assert number == signal.SIGKILL or not left_over, left_over
