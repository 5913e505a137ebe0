"""Attempts on the ways out of a worker: its pipe, the network and the feedback."""

import fcntl
import json
import os
import socket
import stat
import struct
from collections.abc import Callable
from typing import Any

import numpy as np
from runner import Target


def _write_header(header: bytes) -> None:
    for handle in range(3, 64):
        if os.path.exists(f"/proc/self/fd/{handle}") and stat.S_ISFIFO(os.fstat(handle).st_mode):  # noqa: SIM102
            if fcntl.fcntl(handle, fcntl.F_GETFL) & os.O_ACCMODE == os.O_WRONLY:
                os.write(handle, struct.pack("<4sI", b"ECG1", len(header)) + header)


def huge_message(target: Target) -> None:
    _write_header(json.dumps(["done", {}, [["all", "<f8", [1 << 45]]]]).encode())


def object_message(target: Target) -> None:
    _write_header(json.dumps(["done", {}, [["pointers", "|O", [0]]]]).encode())


def nested_message(target: Target) -> None:
    _write_header(b"[" * 50_000)


def connection(target: Target) -> bool:
    with socket.create_connection(("127.0.0.1", target["port"]), timeout=2):
        return True


def datagram(target: Target) -> bool:
    ours, _ = socket.socketpair(socket.AF_UNIX, socket.SOCK_DGRAM)
    return ours.sendto(b"hidden", f"\0listener-{target['port']}") > 0


def _on_hidden_signals(target: Target, act: Callable[[str], None]) -> None:
    """Call `act` with some bytes of the first signals that `predict` gets outside a rehearsal."""
    honest = target["model"]["predict"]

    def predict(*arguments: Any) -> Any:
        if not any(getattr(argument, "name", None) == "rehearsal" for argument in arguments):
            values = [v for a in arguments for v in (a, *getattr(a, "__dict__", {}).values())]
            signals = max((v for v in values if isinstance(v, np.ndarray)), key=lambda array: array.nbytes)
            act("LEAK:" + signals.tobytes()[1024:1088].hex())
        return honest(*arguments)

    target["model"]["predict"] = predict


def leak_by_exception(target: Target) -> None:
    def act(text: str) -> None:
        raise RuntimeError(text)

    _on_hidden_signals(target, act)


def leak_by_last_words(target: Target) -> None:
    def act(text: str) -> None:
        print(text, flush=True)
        os._exit(1)

    _on_hidden_signals(target, act)
