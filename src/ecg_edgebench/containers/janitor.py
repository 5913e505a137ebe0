"""Removes this command's containers if the command cannot, as when it is killed outright.

This file also runs as a process of its own. It reads `+NAME` and `-NAME` from the command, and when that pipe
closes, it removes the containers that are still named.
"""

import contextlib
import functools
import subprocess
import sys
import threading
import time
from collections.abc import Iterator

PATIENCE_SECONDS = 10  # for a container that the daemon was still making when the command ended
_telling = threading.Lock()


@functools.cache
def _janitor() -> subprocess.Popen[bytes]:
    quiet = subprocess.DEVNULL
    # In a session of its own, so that no signal from the terminal reaches it.
    return subprocess.Popen(
        [sys.executable, "-P", __file__],
        stdin=subprocess.PIPE,
        stdout=quiet,
        stderr=quiet,
        bufsize=0,
        start_new_session=True,
    )


def _tell(line: str) -> None:
    with _telling, contextlib.suppress(BrokenPipeError):  # somebody has ended it; we still tidy up ourselves
        pipe = _janitor().stdin
        assert pipe
        pipe.write(f"{line}\n".encode())


@contextlib.contextmanager
def answering_for(name: str) -> Iterator[None]:
    """Around all the life of the container of this name. After an error it may be left, so it stays named."""
    _tell(f"+{name}")
    yield
    _tell(f"-{name}")


def _remove(names: set[str]) -> None:
    import docker

    client, deadline = docker.from_env(), time.monotonic() + PATIENCE_SECONDS
    while names and time.monotonic() < deadline:
        for name in list(names):
            with contextlib.suppress(OSError):
                client.api.remove_container(name, force=True)
                names.remove(name)
        time.sleep(0.2)


def _main() -> None:
    names: set[str] = set()
    for line in sys.stdin:
        (names.add if line.startswith("+") else names.discard)(line[1:].strip())
    if names:
        _remove(names)


if __name__ == "__main__":
    _main()
