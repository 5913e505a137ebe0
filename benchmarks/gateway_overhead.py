"""The gateway against calling the scripted provider directly: first byte, events, streams and memory.

python benchmarks/gateway_overhead.py

The provider, the gateway and the caller are three processes. The gateway keeps a budget, logs and prices.
"""

import contextlib
import http.client
import json
import multiprocessing
import statistics
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from ecg_edgebench.files import temporary_folder
from ecg_edgebench.gateway import server
from ecg_edgebench.gateway.dialects import MESSAGES
from ecg_edgebench.gateway.provider import Provider
from failing_provider import KEY, providing

MODEL = "claude-opus-4-6"
PAIRS = 300
STREAMS = 64
GAP_SECONDS = 0.5  # between the six events of a slow reply
Door = tuple[int, str]  # a port, and the key for it


def _provider(pipe: Connection, gap_seconds: float) -> None:
    with providing(gap_seconds=gap_seconds, keeps_requests=False) as provider:
        pipe.send(provider.url)
        threading.Event().wait()


def _gateway(pipe: Connection, url: str, log: Path) -> None:
    provider = Provider(f"{url}/v1", KEY, MODEL, MESSAGES)
    with server.serving("127.0.0.1") as gateway, gateway.account(provider, log, 1e6) as account:
        pipe.send((gateway.port, account.token))
        threading.Event().wait()


@contextlib.contextmanager
def _process(target: Callable[..., None], *arguments: object) -> Iterator[tuple[Any, int]]:
    ours, theirs = multiprocessing.Pipe()
    process = multiprocessing.get_context("spawn").Process(target=target, args=(theirs, *arguments))
    process.start()
    try:
        yield ours.recv(), process.pid or 0
    finally:
        process.kill()


@contextlib.contextmanager
def _doors(gap_seconds: float) -> Iterator[tuple[Door, Door, int]]:
    """The provider's, the gateway's, and the gateway's process."""
    with (
        temporary_folder() as folder,
        _process(_provider, gap_seconds) as (url, _),
        _process(_gateway, url, folder / "log") as (through, pid),
    ):
        yield (urlsplit(url).port or 0, KEY), through, pid


def _request(kilobytes: int) -> bytes:
    """A conversation of tools' results, each of a kilobyte."""
    turn = {
        "role": "user",
        "content": [{"type": "tool_result", "tool_use_id": "t", "content": "word " * 185}],
    }
    return json.dumps({"model": MODEL, "stream": True, "messages": [turn] * kilobytes}).encode()


class Caller:
    def __init__(self, door: Door) -> None:
        self._connection = http.client.HTTPConnection("127.0.0.1", door[0])
        self._headers = {"Authorization": f"Bearer {door[1]}"}

    def arrivals(self, body: bytes) -> list[float]:
        """Milliseconds until each event."""
        began = time.perf_counter()
        self._connection.request("POST", "/v1/messages", body, self._headers)
        lines = self._connection.getresponse()
        times = [1000 * (time.perf_counter() - began) for line in lines if line.startswith(b"event:")]
        assert len(times) == 6
        return times


def _resident_mib(pid: int) -> float:
    return int(Path(f"/proc/{pid}/status").read_text().partition("VmRSS:")[2].split()[0]) / 1024


def _first_byte(direct: Caller, through: Caller, kilobytes: int) -> dict[str, float]:
    body = _request(kilobytes)
    pairs = [(direct.arrivals(body)[0], through.arrivals(body)[0]) for _ in range(PAIRS)]
    plain, ours = map(statistics.median, zip(*pairs, strict=True))
    return {"direct_ms": round(plain, 1), "added_ms": round(ours - plain, 1), "ratio": round(ours / plain, 2)}


def _streams(door: Door) -> dict[str, object]:
    with ThreadPoolExecutor(STREAMS) as pool:
        replies = list(pool.map(lambda _: Caller(door).arrivals(_request(1)), range(STREAMS)))
    return {
        "median_arrivals_ms": [round(statistics.median(event)) for event in zip(*replies, strict=True)],
        "last_to_begin_ms": round(max(reply[0] for reply in replies)),
        "first_to_end_ms": round(min(reply[-1] for reply in replies)),
    }


def main() -> None:
    found: dict[str, object] = {}
    with _doors(0) as (direct, through, _):
        for size in (1, 100, 800):  # the last is about a full context of 200,000 tokens
            found[f"first_byte_{size}_kB"] = _first_byte(Caller(direct), Caller(through), size)
    with _doors(GAP_SECONDS) as (direct, through, _):
        for name, door in (("direct", direct), ("gateway", through)):
            found[f"{STREAMS}_streams_{name}"] = _streams(door)
            found[f"one_slow_reply_{name}_ms"] = list(map(round, Caller(door).arrivals(_request(1))))
    with _doors(0) as (_, through, pid):
        caller, body, sizes = Caller(through), _request(100), []
        for count in (1000, 9000):
            for _ in range(count):
                caller.arrivals(body)
            sizes.append(round(_resident_mib(pid), 1))
        found["memory"] = {"mib_after_1000_and_10000": sizes, "ratio": round(sizes[1] / sizes[0], 3)}
    for name, figures in found.items():
        print(name, json.dumps(figures))


if __name__ == "__main__":
    main()
