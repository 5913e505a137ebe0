"""SForge's `serve` and `run` as our child processes, each with only the variables that it needs."""

import contextlib
import os
import secrets
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from ecg_edgebench import paths
from ecg_edgebench.errors import CannotDo
from ecg_edgebench.harness import proxies
from ecg_edgebench.harness.running import agents, launcher
from ecg_edgebench.harness.running.agents import KEY_VARIABLE, URL_VARIABLE
from ecg_edgebench.harness.running.outcome import tail
from ecg_edgebench.harness.running.plan import Plan

SERVER_SECONDS = 120  # to start listening


class Child:
    def __init__(self, arguments: list[str], variables: dict[str, str], output: Path) -> None:
        self._output = output
        with output.open("wb") as file:
            # In a session of its own: we stop the runs before their server, and a terminal would not.
            self._process = subprocess.Popen(
                [sys.executable, "-uP", "-m", launcher.__name__, "--silent", *arguments],
                env=variables,
                stdin=subprocess.PIPE,
                stdout=file,
                stderr=file,
                start_new_session=True,
            )

    @property
    def is_running(self) -> bool:
        return self._process.poll() is None

    @property
    def last_words(self) -> str:
        return tail(self._output, 600)

    def stop(self) -> None:
        assert self._process.stdin
        self._process.stdin.close()

    def wait(self, seconds: float | None = None) -> None:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(seconds)


def shared_variables(plan: Plan, host: str) -> dict[str, str]:
    """Without the agent's settings, since SForge hands a key that `serve` knows to each judge's container."""
    variables = {name: value for name, value in os.environ.items() if not name.startswith("SFORGE_AGENT_")}
    return (
        variables
        | proxies.bypassing(host, "127.0.0.1")
        | {
            "SFORGE_TASKS_DIR": str(plan.delivery / paths.SFORGE_FOLDER),
            "SFORGE_LOG_DIR": str(plan.logs),
            "SFORGE_BACKEND": plan.backend,
            "SFORGE_ADMIN_SECRET": secrets.token_urlsafe(32),
        }
    )


def for_real(shared: dict[str, str]) -> dict[str, str]:
    return dict(os.environ) | shared


def for_rehearsal(plan: Plan, shared: dict[str, str], model_url: str) -> dict[str, str]:
    """Nothing of this machine's reaches the agent, except a proxy if npm needs it."""
    kept = {name: value for name, value in shared.items() if not (plan.program and proxies.is_setting(name))}
    return kept | {
        launcher.REHEARSAL_VARIABLE: "1",
        KEY_VARIABLE: "no-key-is-needed",
        URL_VARIABLE: model_url,
        "SFORGE_AGENT_EXTRA_ENV": ",".join(map("=".join, agents.QUIET_VARIABLES.items())),
    }


@contextlib.contextmanager
def judge_server(address: str, variables: dict[str, str], output: Path) -> Iterator[tuple[Child, int]]:
    """Gives its port too."""
    try:
        with socket.create_server((address, 0)) as reserved:
            port = reserved.getsockname()[1]
    except OSError as error:
        raise CannotDo(
            f"Cannot listen on {address}, where containers reach this machine: {error.strerror}. "
            "Run this on the Linux machine of the Docker daemon, which must not be rootless."
        ) from error
    server = Child(["serve", f"--host={address}", f"--port={port}"], variables, output)
    try:
        deadline = time.monotonic() + SERVER_SECONDS
        while not _listens(address, port):
            if not server.is_running or time.monotonic() > deadline:
                raise CannotDo(f"`sforge serve` did not start. It said:\n{server.last_words}")
            time.sleep(0.1)
        yield server, port
    finally:
        server.stop()
        server.wait()


def _listens(address: str, port: int) -> bool:
    with socket.socket() as attempt:
        return attempt.connect_ex((address, port)) == 0


def run_arguments(plan: Plan, run_id: str, experiment: Path, judge_url: str, timeout: int) -> list[str]:
    """One `sforge run` is one repeat, and starts all its tasks itself."""
    flags = {
        "experiment": experiment,
        "run-id": run_id,
        "agent": plan.agent.name,
        "model": plan.model,
        "effort": plan.effort,
        "timeout": timeout,
        "work-cpu-limit": plan.cpus,
        "judge-cpu-limit": plan.cpus,
        "judge-url": judge_url,
    }
    given = [f"--{name}={value}" for name, value in flags.items() if value is not None]
    return ["run", *given, *["--enable-internet"] * plan.internet]
