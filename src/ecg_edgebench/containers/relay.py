"""Carries a few of this machine's ports into a container that has no network, through Unix sockets.

This file also runs inside that container, where it listens on the same ports of the loopback.
"""

import contextlib
import errno
import os
import socket
import sys
import threading
from collections.abc import Sequence
from pathlib import Path

LOOPBACK = "127.0.0.1"
INSIDE = "/run/relay"  # where the container has the sockets' folder
CONNECTIONS = 128  # at once on each port, so that one agent cannot use up this machine's
Address = str | tuple[str, int]


def _socket(address: Address) -> socket.socket:
    if isinstance(address, str):
        return socket.socket(socket.AF_UNIX)
    made = socket.socket()
    made.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or a stream's events would wait
    made.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    return made


def _pump(source: socket.socket, sink: socket.socket) -> None:
    with contextlib.suppress(OSError):
        while chunk := source.recv(1 << 16):
            sink.sendall(chunk)
    with contextlib.suppress(OSError):
        sink.shutdown(socket.SHUT_WR)


def _join(caller: socket.socket, target: Address, places: threading.Semaphore) -> None:
    with caller, _socket(target) as called, contextlib.suppress(OSError):
        called.connect(target)
        asking = threading.Thread(target=_pump, args=(caller, called), daemon=True)
        asking.start()
        _pump(called, caller)
        asking.join()
    places.release()


def _listen(address: Address) -> socket.socket:
    listener = _socket(address)
    listener.bind(address)
    listener.listen(CONNECTIONS)
    return listener


def _forward(listener: socket.socket, target: Address) -> None:
    places = threading.Semaphore(CONNECTIONS)
    while places.acquire():
        threading.Thread(target=_join, args=(listener.accept()[0], target, places), daemon=True).start()


def offer(folder: Path, ports: Sequence[int]) -> None:
    """A socket in `folder` for each of these ports of this machine's loopback, while this process lives."""
    descriptor = os.open(folder, os.O_PATH)  # a socket's path may have only 107 bytes
    for port in ports:
        listener = _listen(f"/proc/self/fd/{descriptor}/{port}")
        threading.Thread(target=_forward, args=(listener, (LOOPBACK, port)), daemon=True).start()
    os.close(descriptor)


def command() -> list[str]:
    """For the container. It returns once the ports listen, which they may do already."""
    return ["python", "-Ic", Path(__file__).read_text()]


def _main() -> None:
    try:
        listeners = {str(path): _listen((LOOPBACK, int(path.name))) for path in Path(INSIDE).iterdir()}
    except OSError as error:
        sys.exit(0 if error.errno == errno.EADDRINUSE else str(error))
    if os.fork():
        sys.exit()
    for stream in (1, 2):  # Docker waits for whoever holds them
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
    for target, listener in listeners.items():
        threading.Thread(target=_forward, args=(listener, target)).start()
    threading.Event().wait()


if __name__ == "__main__":
    _main()
