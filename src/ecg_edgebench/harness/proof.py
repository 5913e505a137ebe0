"""Proves that an agent will reach the judge and the gateway, and not a further port that we open."""

import json
import socket
import time
from collections.abc import Callable
from dataclasses import dataclass

PATIENCE_SECONDS = 60  # a cluster takes a moment to enforce a new policy
_MARK = "reached: "
_PROBE = f"""
import http.client, json, socket, sys

def reaches(host, port, speaks):
    try:
        connection = http.client.HTTPConnection(host, port, timeout=3)
        connection.connect()
        if speaks:  # behind a relay, a port is open even if nobody is there
            connection.sock.settimeout(30)
            connection.request("GET", "/")
            connection.getresponse()
    except (OSError, http.client.HTTPException):
        return False
    return True

found = [name for name, target in json.loads(sys.argv[1]).items() if reaches(*target)]
print({_MARK!r} + json.dumps(found + ["route"] * len(open("/proc/net/route").readlines()[1:2])))
"""
Address = tuple[str, int]


@dataclass(frozen=True)
class Surroundings:
    judge: Address
    gateway: Address
    listening_on: str  # this machine's address for the further port
    reached_at: str  # and the same, as the agent's network would reach it
    keeps_routes: bool  # a pod does, and a container that has left its network does not


def _reached(run: Callable[[list[str]], str], place: Surroundings, further_port: int) -> set[str]:
    targets = {
        "judge": (*place.judge, True),
        "gateway": (*place.gateway, True),
        "further": (place.reached_at, further_port, False),
    }
    said = run(["python", "-Ic", _PROBE, json.dumps(targets)])
    if _MARK not in said:
        raise RuntimeError(f"The check of the agent's network did not run: {said[-500:]}")
    return set(json.loads(said.partition(_MARK)[2].splitlines()[0]))


def isolate_and_prove(
    run: Callable[[list[str]], str], place: Surroundings, isolate: Callable[[], None]
) -> None:
    """`run` runs a command in the agent's container, and gives its output."""
    with socket.create_server((place.listening_on, 0)) as further:
        port = further.getsockname()[1]
        # Where routes stay, only a port that was open before shows that the isolation works.
        if place.keeps_routes and "further" not in _reached(run, place, port):
            raise RuntimeError(
                f"The agent's pod cannot reach {place.reached_at}, on a port that was opened for it. "
                "Check --judge-host, and let pods through this machine's firewall."
            )
        isolate()
        forbidden = {"further"} if place.keeps_routes else {"further", "route"}
        deadline = time.monotonic() + (PATIENCE_SECONDS if place.keeps_routes else 0)
        while forbidden & (reached := _reached(run, place, port)) and time.monotonic() < deadline:
            time.sleep(1)
    if forbidden & reached:
        fix = "Use a cluster that enforces NetworkPolicy." if place.keeps_routes else "Check `docker info`."
        raise RuntimeError(f"The agent could reach more than its judge and the gateway. {fix}")
    if missing := {"judge", "gateway"} - reached:
        raise RuntimeError(f"The agent cannot reach the {' or the '.join(sorted(missing))} on this machine.")
