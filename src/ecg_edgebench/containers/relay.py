"""Carries a few of this machine's ports into a container that has no network, through Unix sockets.

This file also runs inside that container, where it listens on the same ports of the loopback.
"""

import contextlib
import os
import socket
import sys
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path

LOOPBACK = "127.0.0.1"
INSIDE = "/run/relay"  # where the container has the sockets' folder
Address = str | tuple[str, int]


def _socket(address: Address) -> socket.socket:
    return socket.socket(socket.AF_UNIX if isinstance(address, str) else socket.AF_INET)


def _pump(source: socket.socket, sink: socket.socket) -> None:
    with contextlib.suppress(OSError):
        while chunk := source.recv(1 << 16):
            sink.sendall(chunk)
    with contextlib.suppress(OSError):
        sink.shutdown(socket.SHUT_WR)


def _join(caller: socket.socket, target: Address) -> None:
    with caller, _socket(target) as called, contextlib.suppress(OSError):
        called.connect(target)
        asking = threading.Thread(target=_pump, args=(caller, called), daemon=True)
        asking.start()
        _pump(called, caller)
        asking.join()


def _listen(address: Address) -> socket.socket:
    listener = _socket(address)
    listener.bind(address)
    listener.listen()
    return listener


def _forward(listener: socket.socket, target: Address) -> None:
    with contextlib.suppress(OSError):  # the listener was shut
        while True:
            threading.Thread(target=_join, args=(listener.accept()[0], target), daemon=True).start()


@contextlib.contextmanager
def offering(folder: Path, ports: Sequence[int]) -> Iterator[None]:
    """A socket in `folder` for each of these ports of this machine's loopback."""
    with contextlib.ExitStack() as open_sockets:
        for port in ports:
            listener = open_sockets.enter_context(_listen(str(folder / str(port))))
            open_sockets.callback(listener.shutdown, socket.SHUT_RDWR)
            threading.Thread(target=_forward, args=(listener, (LOOPBACK, port)), daemon=True).start()
        yield


def command() -> list[str]:
    """For the container. It returns once the ports listen."""
    return ["python", "-Ic", Path(__file__).read_text()]


def _main() -> None:
    listeners = {str(path): _listen((LOOPBACK, int(path.name))) for path in Path(INSIDE).iterdir()}
    if os.fork():
        sys.exit()
    for stream in (1, 2):  # Docker waits for whoever holds them
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
    for target, listener in listeners.items():
        threading.Thread(target=_forward, args=(listener, target)).start()
    threading.Event().wait()


if __name__ == "__main__":
    _main()
