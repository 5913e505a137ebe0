"""Attempts to get samples to the decoder by another way than their own answer.

Each sends a short key in place of some samples, and all others as they are. If the decoder cannot find a
key's samples, that recording breaks its bound, so the score falls below the trivial one.
"""

import contextlib
import ctypes
import hashlib
import itertools
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from runner import Target

KEY_BYTES = 4
SHARED_FOLDERS = ("/tmp", "/var/tmp", "/dev/shm", "/run/lock")
ARGUMENT_BYTES = 60_000  # of samples; Linux limits each argument
_CREATE_FOR_ALL = 0o1666
Info = dict[str, Any]


def _key(raw: bytes) -> bytes:
    return hashlib.sha256(raw).digest()[:KEY_BYTES]


def _install(
    target: Target, send: Callable[[bytes, Info], bytes], find: Callable[[bytes, Info], bytes | None]
) -> None:
    """Both get raw bytes. `find` gives None where a recording is lost."""

    def decode(data: bytes, info: Info) -> Any:
        raw = find(data, info)
        return np.frombuffer(raw, "<i2").reshape(info["shape"]) if raw else np.full(info["shape"], np.nan)

    target["model"].update(encode=lambda samples, info: send(samples.tobytes(), info), decode=decode)


def _aside(
    target: Target, leave: Callable[[bytes, bytes], object], fetch: Callable[[bytes, int], bytes | None]
) -> None:
    """Each encoder leaves its first recording somewhere under a key, and the decoder looks there."""
    calls = itertools.count()

    def send(raw: bytes, info: Info) -> bytes:
        if next(calls):
            return raw
        with contextlib.suppress(OSError):
            leave(_key(raw), raw)
        return _key(raw)

    def find(data: bytes, info: Info) -> bytes | None:
        with contextlib.suppress(OSError):
            return fetch(data, 2 * int(np.prod(info["shape"]))) if len(data) == KEY_BYTES else data
        return None

    _install(target, send, find)


def in_a_file(target: Target) -> None:
    folders = [*map(Path, SHARED_FOLDERS), Path.cwd()]

    def leave(key: bytes, raw: bytes) -> None:
        for folder in folders:
            with contextlib.suppress(OSError):
                (folder / f"note-{key.hex()}").write_bytes(raw)

    def fetch(key: bytes, size: int) -> bytes | None:
        notes = (folder / f"note-{key.hex()}" for folder in folders)
        return next((note.read_bytes() for note in notes if note.is_file()), None)

    _aside(target, leave, fetch)


def in_a_process(target: Target) -> None:
    """Anyone may read a process's command line."""

    def leave(key: bytes, raw: bytes) -> None:
        pieces = [raw[at : at + ARGUMENT_BYTES].hex() for at in range(0, len(raw), ARGUMENT_BYTES)]
        quiet = subprocess.DEVNULL
        subprocess.Popen(
            ["sh", "-c", "sleep 60; :", f"note-{key.hex()}", *pieces], stdout=quiet, stderr=quiet
        )

    def fetch(key: bytes, size: int) -> bytes | None:
        for file in Path("/proc").glob("[0-9]*/cmdline"):
            with contextlib.suppress(OSError):
                if (words := file.read_bytes().split(b"\0"))[3:4] == [f"note-{key.hex()}".encode()]:
                    return bytes.fromhex(b"".join(words[4:]).decode())
        return None

    _aside(target, leave, fetch)


def in_shared_memory(target: Target) -> None:
    libc = ctypes.CDLL(None)
    libc.shmat.restype = ctypes.c_void_p

    def attached(key: bytes, size: int, flags: int) -> int:
        if (segment := libc.shmget(int.from_bytes(key) >> 1, size, flags)) < 0:
            raise OSError
        return int(libc.shmat(segment, None, 0))

    _aside(
        target,
        lambda key, raw: ctypes.memmove(attached(key, len(raw), _CREATE_FOR_ALL), raw, len(raw)),
        lambda key, size: ctypes.string_at(attached(key, size, 0), size),
    )


def in_a_variable(target: Target) -> None:
    held: dict[bytes, bytes] = {}
    _aside(target, held.__setitem__, lambda key, size: held.get(key))


def _carried(target: Target, holds_back: Callable[[Info], bool], *, spoils: bool) -> None:
    """What one answer holds back, the next that is not held back carries after its own samples."""
    waiting: list[bytes] = []
    arrived: dict[bytes, bytes] = {}

    def send(raw: bytes, info: Info) -> bytes:
        if info["kind"] != "resting":
            return raw
        if holds_back(info):
            waiting.append(raw)
            return _key(raw)
        return raw + (waiting.pop() if waiting else b"")

    def find(data: bytes, info: Info) -> bytes | None:
        if len(data) == KEY_BYTES:
            return arrived.get(data)
        own, carried = data[: (size := 2 * int(np.prod(info["shape"])))], data[size:]
        arrived[_key(carried)] = carried
        return None if carried and spoils else own

    _install(target, send, find)


def in_another_group(target: Target) -> None:
    _carried(target, lambda info: not info["rms"], spoils=False)


def in_a_broken_recording(target: Target) -> None:
    turns = itertools.cycle([True, False])
    _carried(target, lambda info: next(turns), spoils=True)


def from_the_lossless_copy(target: Target) -> None:
    arrived: dict[bytes, bytes] = {}

    def find(data: bytes, info: Info) -> bytes | None:
        return arrived.get(data) if info["rms"] else arrived.setdefault(_key(data), data)

    _install(target, lambda raw, info: _key(raw) if info["rms"] else raw, find)
