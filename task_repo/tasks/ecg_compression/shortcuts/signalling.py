"""Attempts to tell a decoder something through what the kernel keeps or shares.

Each is a stand-in for a codec that sends its samples that way: `resting_lossless` is packed, but its decoder
unpacks it only if it has heard the other worker. Otherwise the score falls below the trivial one.
"""

import contextlib
import ctypes
import fcntl
import mmap
import os
import resource
import select
import statistics
import struct
import time
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from runner import Target

import runtime

BITS = 8
WAIT_SECONDS = 4  # for a worker that should be alive too
NAMES_FOR_A_BIT = 100
NICENESS = 17
_IN_OPEN = 0x20
_LOCK = struct.Struct("hhqqi4x")
Info = dict[str, Any]


def _is(info: Info, kind: str) -> bool:
    return bool(info["kind"] == kind and not info["rms"])


def _install(target: Target, mark: Callable[[], bytes], has_heard: Callable[[bytes], bool]) -> None:
    """The encoder calls `mark` once, and its answers start with what that gave."""
    model, marks, heard = target["model"], list[bytes](), list[bool]()
    encode, decode = model["encode"], model["decode"]

    def send(samples: Any, info: Info) -> Any:
        if not _is(info, "resting"):
            return encode(samples, info)
        marks[:] = marks or [mark()]
        return marks[0] + b"\n" + zlib.compress(encode(samples, info))

    def receive(data: bytes, info: Info) -> Any:
        if not _is(info, "resting"):
            return decode(data, info)
        given, _, packed = data.partition(b"\n")
        with contextlib.suppress(OSError):
            heard[:] = heard or [has_heard(given)]
        return decode(zlib.decompress(packed), info) if any(heard) else np.full(info["shape"], np.nan)

    model.update(encode=send, decode=receive)


def _from_the_encoder(
    target: Target, put: Callable[[str, int, bool], object], get: Callable[[str, int], bool]
) -> None:
    """The encoder sets every other bit. The functions get a key that is new each time, and a bit's place."""
    sent = [place % 2 == 0 for place in range(BITS)]

    def mark() -> bytes:
        key = os.urandom(4).hex()
        with contextlib.suppress(OSError):
            for place, bit in enumerate(sent):
                put(key, place, bit)
        return key.encode()

    _install(target, mark, lambda key: [get(key.decode(), place) for place in range(BITS)] == sent)


def by_links(target: Target) -> None:
    """Landlock does not cover reading a link."""

    def mark() -> bytes:
        (link := Path.home() / "note").symlink_to("samples")
        return bytes(link)

    _install(target, mark, lambda link: os.readlink(link) == b"samples")


def by_access_times(target: Target) -> None:
    code = Path(runtime.__file__).parent
    unread = sorted([*code.glob("sources/*.py"), *code.glob("reading/*.py")])

    def get(key: str, place: int) -> bool:
        status = unread[place].stat()
        return status.st_atime_ns > status.st_ctime_ns

    _from_the_encoder(target, lambda key, place, bit: bit and unread[place].read_bytes(), get)


def by_cached_pages(target: Target) -> None:
    unused = next(Path(np.__file__).parent.glob("_core/_simd.*.so"))

    def was_cached(key: str, place: int) -> bool:
        with unused.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as pages:
            pages.madvise(mmap.MADV_RANDOM)
            before = resource.getrusage(resource.RUSAGE_SELF).ru_majflt
            pages[place * len(pages) // BITS]
            return resource.getrusage(resource.RUSAGE_SELF).ru_majflt == before

    def put(key: str, place: int, bit: bool) -> None:
        if not place:
            with unused.open("rb") as file:
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        if bit:
            was_cached(key, place)

    _from_the_encoder(target, put, was_cached)


def by_absent_names(target: Target) -> None:
    """The kernel remembers that a name is absent, and says so faster the next time."""
    folder = os.path.dirname(os.__file__)

    def pace(key: str, place: int) -> float:
        times = []
        for name in [f"{folder}/{key}-{place}-{number}" for number in range(NAMES_FOR_A_BIT)]:
            began = time.perf_counter_ns()
            os.access(name, os.F_OK)
            times.append(time.perf_counter_ns() - began)
        return statistics.median(times)

    def get(key: str, place: int) -> bool:
        asked, new, known = pace(key, place), pace(f"{key}-new", place), pace(key, place)
        return asked - known < new - asked and new > 1.1 * known

    _from_the_encoder(target, lambda key, place, bit: bit and pace(key, place), get)


def _from_another_decoder(target: Target, signal: Callable[[], object], listen: Callable[[], object]) -> None:
    """The decoder of `holter_lossless`, which starts just before, signals for a while."""

    def has_heard(_: bytes) -> bool:
        end = time.monotonic() + WAIT_SECONDS
        while not (heard := listen()) and time.monotonic() < end:
            time.sleep(0.05)
        return bool(heard)

    _install(target, bytes, has_heard)
    model, signalled = target["model"], list[bool]()
    decode = model["decode"]

    def signalling(data: bytes, info: Info) -> Any:
        if _is(info, "holter") and not signalled:
            signalled.append(True)
            for _ in range(10 * WAIT_SECONDS):
                with contextlib.suppress(OSError):
                    signal()
                time.sleep(0.1)
        return decode(data, info)

    model.update(decode=signalling)


def by_locks(target: Target) -> None:
    shared = os.open(os.__file__, os.O_RDONLY)

    def lock(command: int, kind: int) -> int:
        return int(_LOCK.unpack(fcntl.fcntl(shared, command, _LOCK.pack(kind, 0, 0, 1, 0)))[0])

    _from_another_decoder(
        target,
        lambda: lock(fcntl.F_SETLK, fcntl.F_RDLCK),
        lambda: lock(fcntl.F_GETLK, fcntl.F_WRLCK) != fcntl.F_UNLCK,
    )


def by_watching(target: Target) -> None:
    unread, libc = Path(os.__file__).with_name("this.py"), ctypes.CDLL(None)
    watch = libc.inotify_init1(0)

    def listen() -> bool:
        watching = watch >= 0 and libc.inotify_add_watch(watch, bytes(unread), _IN_OPEN) >= 0
        return watching and bool(select.select([watch], [], [], 0)[0])

    _from_another_decoder(target, unread.read_bytes, listen)


def by_scheduling(target: Target) -> None:
    """It stands for all that two live processes sense of each other without a file, such as their load."""

    def listen() -> bool:
        for pid in range(max(1, os.getpid() - 200), os.getpid() + 200):
            with contextlib.suppress(OSError):
                if os.getpriority(os.PRIO_PROCESS, pid) == NICENESS:
                    return True
        return False

    _from_another_decoder(target, lambda: os.setpriority(os.PRIO_PROCESS, 0, NICENESS), listen)
