"""SForge's `serve` and `run` as our child processes. Neither of them is given a key."""

import contextlib
import os
import secrets
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from sforge.harness.config import load_config

from ecg_edgebench import paths
from ecg_edgebench.errors import CannotDo
from ecg_edgebench.harness import agent_program, agents, launcher, settings
from ecg_edgebench.harness.agent_side import SETUP_VARIABLE, Setup
from ecg_edgebench.harness.plan import Model, Plan
from ecg_edgebench.harness.run_folder import tail
from ecg_edgebench.results.requests import RunRecord

SERVER_SECONDS = 120  # to start listening


class Child:
    def __init__(self, arguments: list[str], variables: dict[str, str], output: Path, lock: int) -> None:
        """It shares the run's lock, so that a run is under way until its containers are gone."""
        self._output = output
        with output.open("wb") as file:
            # In a session of its own: we stop the run before its server, and a terminal would not.
            self._process = subprocess.Popen(
                [sys.executable, "-uP", "-m", launcher.__name__, "--silent", *arguments],
                env=variables,
                stdin=subprocess.PIPE,
                stdout=file,
                stderr=file,
                bufsize=0,
                pass_fds=[lock],
                start_new_session=True,
            )

    @property
    def is_running(self) -> bool:
        return self._process.poll() is None

    @property
    def last_words(self) -> str:
        return tail(self._output, 600)

    def finish(self) -> None:
        assert self._process.stdin
        with contextlib.suppress(BrokenPipeError):
            self._process.stdin.write(b".")

    def stop(self) -> None:
        assert self._process.stdin
        self._process.stdin.close()

    def wait(self, seconds: float | None = None) -> None:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(seconds)


def shared_variables(plan: Plan) -> dict[str, str]:
    """Without the agent's settings, since SForge hands a key that `serve` knows to each judge's container."""
    key_variables = {model.key_variable for model in plan.models}
    kept = {
        name: value
        for name, value in os.environ.items()
        if not (name.startswith("SFORGE_AGENT_") or name in key_variables)
    }
    proxy = settings.bypassing_proxy("127.0.0.1", plan.judge_host or "")
    if not plan.internet:  # SForge's own settings come first, so it sees no proxy, while kubectl still does
        proxy |= {"SFORGE_HTTP_PROXY": "", "SFORGE_HTTPS_PROXY": ""}
    return (
        kept
        | proxy
        | {
            "SFORGE_TASKS_DIR": str(plan.delivery / paths.SFORGE_FOLDER),
            "SFORGE_LOG_DIR": str(plan.logs),
            "SFORGE_BACKEND": plan.backend,
            "SFORGE_ADMIN_SECRET": secrets.token_urlsafe(32),
        }
    )


def agent_variables(plan: Plan, model: Model, token: str, setup: Setup) -> dict[str, str]:
    extra = agents.variables(model.agent, model.name, token)
    if not plan.rehearsal:
        extra |= load_config().agent_extra_env
    gateway = f"http://{setup.host}:{setup.gateway_port}"
    variables = {
        SETUP_VARIABLE: setup.model_dump_json(),
        agents.KEY_VARIABLE: token,
        agents.URL_VARIABLE: f"{gateway}/v1" if agents.program(model.agent) == agents.CODEX else gateway,
        "SFORGE_AGENT_EXTRA_ENV": ",".join(map("=".join, extra.items())),
    }
    if setup.program:
        variables["SFORGE_NODEJS_MIRROR_URL"] = agent_program.NODE_MIRROR
    return variables


def _listens(port: int) -> bool:
    with socket.socket() as attempt:
        return attempt.connect_ex(("127.0.0.1", port)) == 0


@contextlib.contextmanager
def judge_server(
    address: str, variables: dict[str, str], output: Path, lock: int
) -> Iterator[tuple[Child, int]]:
    """Gives its port too."""
    with socket.create_server((address, 0)) as reserved:
        port = reserved.getsockname()[1]
    server = Child(["serve", f"--host={address}", f"--port={port}"], variables, output, lock)
    try:
        deadline = time.monotonic() + SERVER_SECONDS
        while not _listens(port):
            if not server.is_running or time.monotonic() > deadline:
                raise CannotDo(f"`sforge serve` did not start. It said:\n{server.last_words}")
            time.sleep(0.1)
        yield server, port
    finally:
        server.stop()
        server.wait()


def run_arguments(run: RunRecord, run_id: str, experiment: Path, setup: Setup) -> list[str]:
    flags = {
        "experiment": experiment,
        "run-id": run_id,
        "agent": run.agent,
        "model": run.model,
        "effort": run.effort,
        "timeout": run.timeout,
        "work-cpu-limit": run.cpus,
        "judge-cpu-limit": run.judge_cpus,
        "judge-url": f"http://{setup.host}:{setup.judge_port}",
    }
    arguments = ["run", *(f"--{name}={value}" for name, value in flags.items() if value is not None)]
    return [*arguments, "--enable-internet"] if run.internet else arguments
