"""The evaluator's end of one worker: start it, talk to it, and decide what may be said of it."""

import contextlib
import dataclasses
import fcntl
import json
import math
import os
import select
import signal
import site
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from runtime.confinement.guards import Cell
from runtime.faults import Cause, Fault, Gate, Rejected, printable
from runtime.running import lifeline, native, scratch
from runtime.running.allowance import Passed
from runtime.running.wire import Message, WireError, decode, encode

POLL_MILLISECONDS = 50
MAX_LOG_BYTES = 8 << 10
_BOOT = (
    "import sys; sys.path.append(sys.argv[1]); "
    "from runtime.running.worker_main import main; main(sys.argv.pop())"
)
_THREAD_VARIABLES = ("OMP_NUM_THREADS", "NUMBA_NUM_THREADS", "LOKY_MAX_CPU_COUNT")


def _clean_environment(cell: Cell, threads: int) -> dict[str, str]:
    environment = {
        "PATH": f"{Path(sys.executable).parent}:/usr/local/bin:/usr/bin:/bin",
        "HOME": cell.home,
        "TMPDIR": cell.home,
        "USER": "worker",
        "LANG": "C.UTF-8",
        "PYTHONHASHSEED": "0",
        "PYTHONDONTWRITEBYTECODE": "1",
        "PYTHONIOENCODING": "utf-8:backslashreplace",
        "JAX_PLATFORMS": "cpu",
        # Threads that spin while they wait slow a run many times over when cores are shared.
        "OMP_WAIT_POLICY": "passive",
        "OPENBLAS_NUM_THREADS": "1",
        **dict.fromkeys(_THREAD_VARIABLES, str(threads)),
    }
    if site.USER_SITE and site.USER_SITE in sys.path:  # libraries from `pip install --user`
        environment["PYTHONPATH"] = site.USER_SITE
    return environment


class Worker:
    """A confined process that has imported the submission. `Trial.start` makes one.

    `call` sends it a `Message`, which runs the adapter's method of that name, and gives the reply. Whatever
    goes wrong in the worker raises `Rejected`, which the evaluator lets pass.
    """

    def __init__(
        self,
        cell: Cell,
        launch: dict[str, Any],
        files: Mapping[str, Path],
        threads: int,
        watch: Callable[["Worker"], Passed | None],  # names a limit that it or the trial has passed
        seen_hidden: threading.Event,  # from then on, nothing that it says reaches the agent
    ) -> None:
        self.stage = ""  # where the run is, in the evaluator's words; failures name it
        self.cell = cell
        self.lifetime = self.cpu_seconds = 0.0  # known once it has stopped
        self.seconds = 0.0  # all that it cost of the time limit, if it had a share of its own
        self.unconfined_because: dict[str, str] = {}  # by guard: the cause, and a way on
        self._watch = watch
        self._gate: Gate = "loads"
        self._seen_hidden = seen_hidden
        if files:
            seen_hidden.set()
        self._started = time.monotonic()
        self._log = b""
        requests, self._requests = os.pipe()
        self._replies, replies = os.pipe()
        handles = {name: os.open(path, os.O_RDONLY) for name, path in files.items()}
        spec = {**launch, "cell": dataclasses.asdict(cell), "requests": requests, "replies": replies}
        try:
            self._process = subprocess.Popen(
                [sys.executable, "-sP", "-c", _BOOT, launch["code"], json.dumps({**spec, "files": handles})],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                cwd="/",
                env=_clean_environment(cell, threads),
                pass_fds=[requests, replies, *handles.values()],
                start_new_session=True,
            )
        finally:
            for handle in (requests, replies, *handles.values()):
                os.close(handle)
        self.group: int | None = self._process.pid
        self._tether = lifeline.tie(self.group)
        for pipe in (self._requests, self._replies):
            os.set_blocking(pipe, False)
            with contextlib.suppress(AttributeError, OSError):
                fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, 1 << 20)
        self._drain = threading.Thread(target=self._keep_end_of_output, daemon=True)
        self._drain.start()

    @property
    def log(self) -> str:
        """The end of what it printed. Not for the agent, once it has seen anything hidden."""
        return printable(self._log.decode(errors="replace"), MAX_LOG_BYTES)

    def confinement(self) -> dict[str, bool]:
        """Its first message, sent before it has touched the submission."""
        try:
            fields = self.receive().fields
        except Rejected as error:
            if self._watch(self):
                raise
            raise Fault(
                f"The worker did not start ({error.explain(to_agent=False)}). "
                "Check that every user may read this Python and its libraries."
            ) from error
        self.unconfined_because = fields.pop("because")
        return fields

    def await_import(self) -> None:
        self.receive()
        self._gate = "runs"

    def send(self, message: Message, *, public: bool = False) -> None:
        """Unless the agent may know all of `message`, nothing from this worker reaches it again."""
        if not public:
            self._seen_hidden.set()
        for buffer in encode(message):
            while buffer:
                self._wait(self._requests, select.POLLOUT)
                try:
                    buffer = buffer[os.write(self._requests, buffer) :]
                except BlockingIOError:
                    continue
                except BrokenPipeError:
                    raise self._ended() from None

    def receive(self, max_bytes: int = 0) -> Message:
        try:
            message = decode(self._fill, max_bytes)
        except WireError as error:
            raise self.rejection(self._gate, "a reply was malformed or too large", str(error)) from None
        text = str(message.fields.get("text", ""))
        if message.kind == "raised":
            cause: Cause = "disk" if message.fields.get("disk_full") is True else "exception"
            rejected = self.rejection(self._gate, "the submission raised an exception", text, cause=cause)
            rejected.outside_submission = message.fields.get("outside") is True
            raise rejected
        if message.kind == "bad_answer" and self._gate == "loads":
            raise self.rejection("loads", "the interface is incomplete", text)
        if message.kind == "bad_answer":
            raise self.rejection("predictions", "an answer is malformed", text)
        return message

    def call(self, message: Message, max_bytes: int = 0, *, public: bool = False) -> Message:
        """Send, and give the reply, whose arrays may take `max_bytes`. For `public`, see `send`."""
        self.send(message, public=public)
        return self.receive(max_bytes)

    def answer(self, message: Message, shape: Sequence[int], *, public: bool = False) -> NDArray[np.float64]:
        """`call`, for a reply whose array `answer` must hold finite numbers in this shape."""
        found = self.call(message, 8 * math.prod(shape), public=public).arrays.get("answer")
        # An adapter may check too, but the submission can rewrite the adapter.
        if found is None or found.dtype != float or found.shape != (*shape,) or not np.isfinite(found).all():
            wanted = f"not finite float64 numbers of the shape {(*shape,)}"
            raise self.rejection("predictions", "an answer is malformed", wanted)
        return found

    def rejection(self, gate: Gate, category: str, detail: str = "", *, cause: Cause = "answer") -> Rejected:
        """`category` always reaches the agent: fixed text only, with nothing about one hidden record."""
        where = f" ({self.stage})" if self.stage else ""
        return Rejected(gate, category + where, detail, public=not self._seen_hidden.is_set(), cause=cause)

    def check_limits(self) -> None:
        if passed := self._watch(self):
            raise self.rejection("runs" if self._gate == "runs" else "loads", passed[1], cause=passed[0])

    def stop(self) -> None:
        """End its process group, which seccomp keeps every descendant from leaving, and remove its files."""
        if self.group is None:
            return
        group, self.group = self.group, None
        self._end_group(group)
        for pipe in (self._requests, self._replies, *self._tether):
            os.close(pipe)
        self._drain.join(1)
        self.lifetime = time.monotonic() - self._started
        self._remove_files()

    def _remove_files(self) -> None:
        scratch.remove(Path(self.cell.home).parent, *scratch.shared_memory_of(self.cell.uid))

    def _end_group(self, group: int) -> None:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(group, signal.SIGKILL)
        _, status, usage = os.wait4(self._process.pid, 0)
        self._process.returncode = os.waitstatus_to_exitcode(status)
        with contextlib.suppress(ChildProcessError):
            while True:  # orphans come to us, as their subreaper
                self.cpu_seconds += usage.ru_utime + usage.ru_stime
                usage = os.wait4(-group, 0)[2]

    def _keep_end_of_output(self) -> None:
        assert self._process.stdout
        with self._process.stdout as output:
            while chunk := os.read(output.fileno(), 1 << 16):
                self._log = (self._log + chunk)[-MAX_LOG_BYTES:]

    def _fill(self, buffer: memoryview) -> None:
        while buffer:
            self._wait(self._replies, select.POLLIN)
            count = os.readv(self._replies, [buffer])
            if count == 0:
                raise self._ended()
            buffer = buffer[count:]

    def _wait(self, pipe: int, event: int) -> None:
        poller = select.poll()
        poller.register(pipe, event)
        while True:
            self.check_limits()
            if poller.poll(POLL_MILLISECONDS):
                return
            if self._exited() and not poller.poll(0):  # its children may hold the pipe open
                raise self._ended()

    def _exited(self) -> bool:
        # Not reaped here, so that its id cannot pass to another process before we end the group.
        if not hasattr(os, "waitid"):
            return False
        return os.waitid(os.P_PID, self._process.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT) is not None

    def _ended(self) -> Rejected:
        self.stop()
        detail = f"exit status {self._process.returncode}\n{self.log}".strip()
        if crash := native.crash(self._process.returncode):
            return self.rejection(self._gate, crash, detail, cause="ended")
        cause: Cause = "killed" if self._process.returncode < 0 else "ended"
        return self.rejection(self._gate, "the process ended or was killed", detail, cause=cause)
