"""A process that holds the submission for a whole run.

Flower starts a new ClientApp process for each message, while a submission may keep anything in its module
from round to round. So it lives here, behind a Unix socket in a folder that only this user can enter.
"""

import contextlib
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import traceback
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from federation_app import PROTOCOL, ROOT, Failed
from public.adapter import Adapter
from runtime.running.solution import advice, load
from runtime.running.wire import Message, decode, encode

IDLE_TIMEOUTS = 3  # between two messages lie the other hospitals' turn and the server's


def _send(connection: socket.socket, message: Message) -> None:
    for buffer in encode(message):
        connection.sendall(buffer)


def _receive(connection: socket.socket) -> Message:
    def fill(buffer: memoryview) -> None:
        while buffer:
            if not (count := connection.recv_into(buffer)):
                raise ConnectionError("the other end closed")
            buffer = buffer[count:]

    return decode(fill, sys.maxsize)


@dataclass(frozen=True)
class Keeper:
    folder: Path

    @classmethod
    def start(cls, files: Mapping[str, Path], timeout: int) -> "Keeper":
        folder = Path(tempfile.mkdtemp(prefix="fed-ecg-"))
        shutil.copytree(ROOT / "solution", folder / "solution")
        with contextlib.ExitStack() as opened:
            listener = opened.enter_context(socket.socket(socket.AF_UNIX))
            listener.bind(str(folder / "socket"))
            listener.listen()
            handles = {name: opened.enter_context(path.open("rb")).fileno() for name, path in files.items()}
            launch = json.dumps([listener.fileno(), handles, timeout])
            subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, launch],
                cwd=folder / "solution",
                # As in the judge, so that sums are added in the same order.
                env={
                    "OPENBLAS_NUM_THREADS": "1",
                    **os.environ,
                    "PYTHONHASHSEED": "0",
                    "PYTHONPATH": str(ROOT),
                },
                stdin=subprocess.DEVNULL,
                pass_fds=[listener.fileno(), *handles.values()],
            )
        return cls(folder)

    def call(self, message: Message) -> Message:
        try:
            with socket.socket(socket.AF_UNIX) as connection:
                connection.connect(str(self.folder / "socket"))
                _send(connection, message)
                reply = _receive(connection)
        except OSError as error:
            raise Failed("the submission's process ended, or passed timeout-seconds") from error
        if reply.kind == "raised":
            raise Failed("the submission failed; its traceback is in the log of the machine that ran it")
        return reply

    def stop(self) -> None:
        with contextlib.suppress(Failed):
            self.call(Message("stop"))
        shutil.rmtree(self.folder, ignore_errors=True)


def _serve(listener: socket.socket, solution: Path, files: dict[str, int], timeout: int) -> None:
    adapter = None
    listener.settimeout(IDLE_TIMEOUTS * timeout)  # so that an abandoned run leaves no process behind
    while True:
        with listener.accept()[0] as connection:
            request = _receive(connection)
            if request.kind == "stop":
                return
            signal.alarm(timeout)  # its default action ends the process, even inside a library's loop
            try:
                adapter = adapter or Adapter(load(solution), PROTOCOL, files)
                _send(connection, getattr(adapter, request.kind)(request) or Message("done"))
            except Exception as error:
                traceback.print_exc()
                sys.stderr.write(advice(error, solution))
                _send(connection, Message("raised"))
            signal.alarm(0)


def main(launch: str) -> None:
    handle, files, timeout = json.loads(launch)
    solution = Path.cwd()
    with contextlib.suppress(OSError):
        _serve(socket.socket(fileno=handle), solution, files, timeout)
    shutil.rmtree(solution.parent, ignore_errors=True)
    sys.stdout.flush()
    os._exit(0)  # without waiting for threads that the submission left running


if __name__ == "__main__":
    main(sys.argv[1])
