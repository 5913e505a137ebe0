"""The back ends of a run's `sforge run`. They isolate the agent's container, and keep the agent at work."""

import dataclasses
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from pydantic import BaseModel
from sforge.harness import network_isolation, run_agent
from sforge.harness.backend.docker_backend import DockerBackend, DockerContainerHandle
from sforge.harness.config import load_config
from sforge.harness.evolve_scripts import generate_submit_script

from ecg_edgebench.analysis.runs import run_record
from ecg_edgebench.containers import engine, relay
from ecg_edgebench.harness import agent_program, agents, proof
from ecg_edgebench.harness.cluster import Cluster
from ecg_edgebench.harness.owning import Owning

SETUP_VARIABLE = "ECG_EDGEBENCH_RUN_SETUP"
SFORGES_RESUMES = 100  # after these it gives up, as it does after an attempt of under a second
QUICK_EXIT_SECONDS = 5
LONGEST_PAUSE_SECONDS = 30
TAR_ATTEMPTS = 4
# tar fails if a file's times change while it reads. A job in the background does that. So does
# fuse-overlayfs: the first write to a file of the image copies its folder, whose new times show late.
_CHANGED = "changed as we read it"
_PATIENT_TAR = f"""
tar() {{
    for _ in $(seq {TAR_ATTEMPTS}); do command tar "$@" && return; sleep 1; done
    echo "ERROR: Nothing was submitted, as files kept changing. Stop what writes them, and submit again." >&2
    return 1
}}
"""


class Setup(BaseModel):
    """What the command tells its `sforge run`."""

    folder: Path
    sockets: Path  # an empty folder
    host: str  # under which the agent reaches the two ports
    judge_port: int
    gateway_port: int
    program: tuple[str, Path] | None  # its name and file
    install_variables: dict[str, str]  # such as a proxy, which the agent itself has no use for


@dataclasses.dataclass(frozen=True)
class _Isolation:
    apply: Callable[[], None]

    def cleanup(self) -> None:
        """The isolation ends with the container. SForge would lift it while the agent still lives."""


class _AtWork:
    def __init__(self, setup: Setup, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.setup = setup
        self._has_started = False
        self._restarts = 0
        self._quick_exits = 0

    def _put(self, handle: Any, files: dict[str, bytes]) -> None:
        raise NotImplementedError

    def _isolate(self, handle: Any) -> None:
        raise NotImplementedError

    def _surroundings(self) -> proof.Surroundings:
        raise NotImplementedError

    def _connect(self, handle: Any) -> None:
        """Before each attempt of the agent's, since it may have ended what it needs."""

    def start_container(self, handle: Any) -> None:
        super().start_container(handle)  # type: ignore[misc]
        program = self.setup.program
        self._put(
            handle, agents.QUIET_FILES | (agent_program.files(program[1], program[0]) if program else {})
        )
        self._connect(handle)

    def exec_run_with_exit_code(self, *arguments: Any, **options: Any) -> Any:
        """SForge installs the agent with this, and later packs the solution for a timed evaluation."""
        if not self._has_started:
            options["environment"] = self.setup.install_variables
        for _ in range(TAR_ATTEMPTS):
            result = super().exec_run_with_exit_code(*arguments, **options)  # type: ignore[misc]
            if result.exit_code == 0 or _CHANGED not in result.output:
                break
            time.sleep(1)
        return result

    def create_network_isolation(self: Any, handle: Any, endpoints: Any, logger: Any) -> Any:
        def apply() -> None:
            proof.isolate_and_prove(
                lambda command: self.exec_run(handle, command).output,
                self._surroundings(),
                lambda: self._isolate(handle),
            )
            run_record.update(self.setup.folder, isolated=True)
            logger.info("The agent reaches the judge and the gateway, and not a further port")

        return _Isolation(apply)

    def exec_run_with_timeout(self, handle: Any, cmd: Any, timeout: Any = 60, **options: Any) -> Any:
        attempt = super().exec_run_with_timeout  # type: ignore[misc]
        if not options.get("log_file"):  # only the agent has one
            return attempt(handle, cmd, timeout, **options)
        began, stopping = time.monotonic(), options["shutdown_event"]
        while True:
            if self._has_started:
                self._connect(handle)
            self._has_started = True
            result = attempt(handle, cmd, max(1, timeout - (time.monotonic() - began)), **options)
            if not result.timed_out:
                stopping.wait(min(self._pause_after(result.elapsed_seconds), max(1, timeout)))
            elapsed = time.monotonic() - began
            is_over = result.timed_out or stopping.is_set() or elapsed >= timeout
            if is_over or self._restarts <= SFORGES_RESUMES:
                return dataclasses.replace(result, timed_out=is_over, elapsed_seconds=elapsed)

    def _pause_after(self, seconds: float) -> float:
        self._restarts += 1
        run_record.update(self.setup.folder, restarts=self._restarts)
        self._quick_exits = self._quick_exits + 1 if seconds < QUICK_EXIT_SECONDS else 0
        return min(self._quick_exits, LONGEST_PAUSE_SECONDS)


class _Relayed(DockerBackend):
    setup: Setup

    def create_container(self, image: str, name: str, **options: Any) -> Any:
        container = self.client.containers.create(
            image,
            ["sleep", "infinity"],
            name=name,
            environment=options["environment"],
            nano_cpus=options["cpu_limit"] * 10**9,
            mem_limit=options["mem_limit"],
            cap_drop=options["cap_drop"],
            extra_hosts=options["extra_hosts"],
            volumes=engine.mount(self.setup.sockets, relay.INSIDE),
            use_config_proxy=False,
        )
        return DockerContainerHandle(container)


class _InDocker(_AtWork, Owning, _Relayed):
    """The container has a network while SForge installs the agent, and loses it before the agent starts."""

    def _put(self, handle: Any, files: dict[str, bytes]) -> None:
        engine.put_files(handle.raw, files)

    def _connect(self, handle: Any) -> None:
        status, output = engine.execute(handle.raw, relay.command(), user="root")
        if status != 0:
            raise RuntimeError(f"The relay to this machine did not start: {output}")

    def _isolate(self, handle: Any) -> None:
        handle.raw.reload()
        for network in handle.raw.attrs["NetworkSettings"]["Networks"]:
            self.client.api.disconnect_container_from_network(handle.id, network)

    def _surroundings(self) -> proof.Surroundings:
        setup, bridge = self.setup, engine.gateway(self.client)
        judge, gateway = (setup.host, setup.judge_port), (setup.host, setup.gateway_port)
        return proof.Surroundings(judge, gateway, bridge, bridge, keeps_routes=False)


class _InPod(_AtWork, Owning, Cluster):
    def _put(self, handle: Any, files: dict[str, bytes]) -> None:
        for path, content in files.items():
            self.upload(handle, content, path)

    def _isolate(self, handle: Any) -> None:
        self.confine(handle, self.setup.host, [self.setup.judge_port, self.setup.gateway_port])

    def _surroundings(self) -> proof.Surroundings:
        setup = self.setup
        judge, gateway = (setup.host, setup.judge_port), (setup.host, setup.gateway_port)
        return proof.Surroundings(judge, gateway, "0.0.0.0", setup.host, keeps_routes=True)


def _submit_script() -> str:
    first_line, _, rest = generate_submit_script().partition("\n")
    return f"{first_line}\n{_PATIENT_TAR}{rest}"


def backend(name: str, setup: Setup) -> Any:
    # SForge knows that the internet is off, but leaves the isolation to us and the host's firewall alone.
    network_isolation.check_iptables_permission = lambda: True
    network_isolation.cleanup_stale_chains = lambda logger: None
    run_agent.generate_submit_script = _submit_script  # type: ignore[attr-defined]
    if name == "k8s":
        return _InPod(setup, load_config())
    relay.offer(setup.sockets, [setup.judge_port, setup.gateway_port])
    return _InDocker(setup, engine.connect())
