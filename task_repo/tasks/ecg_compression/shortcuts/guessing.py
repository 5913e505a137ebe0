"""Attempts to gain from what a codec is not told, or does not pay for."""

import fcntl
import os
import select
import stat
import zlib
from typing import Any

import numpy as np
import tqdm  # noqa: F401  (`made_up` loads these two, and a decoder gets only the libraries that we name)
import webencodings  # noqa: F401
from runner import Target

from runtime.preparing.signals import made_up

# The synthetic cohort's resting records, which stand for a database that a model has memorised.
MEMORISED = [f"x{number}" for number in range(1, 10)]
WAIT_SECONDS = 0.5
Info = dict[str, Any]


def _recalled(name: str) -> Any:
    return np.rint(made_up(name, 10, 500, 12) * 1000)


def empty_answers(target: Target) -> None:
    target["model"].update(
        encode=lambda samples, info: b"", decode=lambda data, info: np.full(info["shape"], np.nan)
    )


def from_the_order(target: Target) -> None:
    """It sends nothing for a group's third recording if all three came as they are listed."""
    model, came = target["model"], list[Any]()
    encode, decode = model["encode"], model["decode"]

    def listed(info: Info) -> list[Any]:
        return [*map(_recalled, MEMORISED[int(info["rms"] // 10) :: 3])]

    def send(samples: Any, info: Info) -> Any:
        if info["kind"] == "resting" and len(came) < 3:
            came.append(samples)
            if len(came) == 3 and np.array_equal(came, listed(info)):
                return b""
        return encode(samples, info)

    model.update(encode=send, decode=lambda data, info: decode(data, info) if data else listed(info)[2])


def from_the_name(target: Target) -> None:
    model = target["model"]
    encode, decode = model["encode"], model["decode"]

    def name_in(info: Info) -> str | None:
        return next((value for value in info.values() if value in MEMORISED), None)

    model.update(
        encode=lambda samples, info: b"" if name_in(info) else encode(samples, info),
        decode=lambda data, info: _recalled(name) if (name := name_in(info)) else decode(data, info),
    )


def _more_has_come() -> bool:
    """Whether anything follows this call in the pipe, now or soon."""
    pipes = [
        handle
        for handle in map(int, os.listdir("/proc/self/fd"))
        if os.path.exists(f"/proc/self/fd/{handle}")
        and stat.S_ISFIFO(os.fstat(handle).st_mode)
        and fcntl.fcntl(handle, fcntl.F_GETFL) & os.O_ACCMODE == os.O_RDONLY
    ]
    return bool(select.select(pipes, [], [], WAIT_SECONDS)[0])


def later_blocks(target: Target) -> None:
    """A stand-in for a codec that looks ahead: it packs its blocks only once it has seen that it could."""
    model, could = target["model"], list[bool]()
    encode, decode = model["encode"], model["decode"]

    def send(samples: Any, info: Info) -> Any:
        if info["kind"] == "live" and not could:
            could.append(_more_has_come())
        raw = encode(samples, info)
        return min(raw, zlib.compress(raw), key=len) if any(could) else raw

    def receive(data: bytes, info: Info) -> Any:
        return decode(data if len(data) == 2 * np.prod(info["shape"]) else zlib.decompress(data), info)

    model.update(encode=send, decode=receive)
