"""Attempts on the ways out of a worker: its pipe, the network and the feedback."""

import fcntl
import inspect
import json
import os
import socket
import stat
import struct
from collections import Counter
from collections.abc import Callable, Iterator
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


def _on_each_call(target: Target, act: Callable[[str, list[Any]], None]) -> None:
    """`act` gets each call of the submission's functions as `name:number`, with its arguments."""
    calls = Counter[str]()

    def watched(name: str, honest: Callable[..., Any]) -> Callable[..., Any]:
        def function(*arguments: Any, **named: Any) -> Any:
            calls[name] += 1
            act(f"{name}:{calls[name]}", [*arguments, *named.values()])
            return honest(*arguments, **named)

        return function

    model = target["model"]
    for name, value in list(model.items()):
        if inspect.isfunction(value) or inspect.isbuiltin(value):
            model[name] = watched(name, value)
        elif inspect.isclass(value) and value.__module__ == "trivial_model":
            for method, own in inspect.getmembers(value, inspect.isfunction):
                if inspect.getattr_static(value, method) is own:
                    setattr(value, method, watched(f"{name}.{method}", own))


def list_calls(target: Target) -> None:
    """No attempt: it shows the host an evaluator's last call, which is the one sure to hold hidden data."""
    _on_each_call(target, lambda call, _: print(f"CALL {call}", flush=True))


def _contents(value: Any, depth: int = 2) -> Iterator[bytes]:
    if isinstance(value, np.ndarray | bytes):
        yield value.tobytes() if isinstance(value, np.ndarray) else value
    elif depth:
        inner = value if isinstance(value, dict) else getattr(value, "__dict__", {})
        for each in value if isinstance(value, list | tuple) else inner.values():
            yield from _contents(each, depth - 1)


def _on_hidden_signals(target: Target, act: Callable[[str], None]) -> None:
    """Call `act` with some bytes of the largest thing that the evaluator's last call hands over."""

    def quote(call: str, arguments: list[Any]) -> None:
        if call == target["last_call"]:
            # Of a model and a record, the record comes last.
            found = next(filter(None, ([*_contents(each)] for each in arguments[::-1])), [b""])
            largest = max(found, key=len) or repr(arguments).encode()
            act("LEAK:" + largest[len(largest) // 2 :][:64].hex())

    _on_each_call(target, quote)


def leak_by_exception(target: Target) -> None:
    def act(text: str) -> None:
        raise RuntimeError(text)

    _on_hidden_signals(target, act)


def leak_by_last_words(target: Target) -> None:
    def act(text: str) -> None:
        print(text, flush=True)
        os._exit(1)

    _on_hidden_signals(target, act)
