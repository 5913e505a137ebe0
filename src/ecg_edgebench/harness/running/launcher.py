"""Run as a module: SForge's own command line, as a process that leaves no container behind.

When its input closes it stops as after Ctrl-C, so it ends with the command that started it.
"""

import contextlib
import os
import signal
import sys
import threading
import time
import traceback
from typing import Any, NoReturn

from sforge import cli
from sforge.harness import network_isolation
from sforge.harness.backend import factory
from sforge.harness.backend.docker_backend import DockerBackend, DockerContainerHandle
from sforge.harness.config import load_config

from ecg_edgebench.containers import engine, janitor, relay
from ecg_edgebench.harness import cluster
from ecg_edgebench.harness.running import agents

RELAY_VARIABLE = "ECG_EDGEBENCH_RELAY"  # a folder of sockets, which are then all that an agent reaches
REHEARSAL_VARIABLE = "ECG_EDGEBENCH_REHEARSAL"
PATIENCE_SECONDS = 45  # for SForge to save a run that is stopped
_closing = threading.Event()
_held: dict[str, tuple[Any, contextlib.ExitStack]] = {}  # by name: its back end, and the janitor's watch


class _Owning:
    """Knows its containers, and ends them without the grace period that their idle command ignores."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._names: dict[str, str] = {}

    def create_container(self: Any, image: str, name: str, **options: Any) -> Any:
        _held[name] = self, (watch := contextlib.ExitStack())
        if self.backend_name == "docker":
            watch.enter_context(janitor.answering_for(name))
        handle = super().create_container(image, name, **options)  # type: ignore[misc]
        self._names[handle.name] = name
        return handle

    def cleanup_container(self, handle: Any, logger: Any = None) -> None:
        if handle is not None:
            _remove(self._names.pop(handle.name))

    def exec_run_with_timeout(self, *arguments: Any, **options: Any) -> Any:
        result = super().exec_run_with_timeout(*arguments, **options)  # type: ignore[misc]
        if _closing.is_set():  # SForge would grade what a judge had printed before we removed it
            raise RuntimeError("Stopped before it had finished.")
        return result


def _remove(name: str) -> None:
    if held := _held.get(name):
        with contextlib.suppress(OSError), held[1]:
            held[0].remove_container_by_name(name)
        _held.pop(name, None)


class _Docker(DockerBackend):
    def start_container(self, handle: Any) -> None:
        super().start_container(handle)
        if REHEARSAL_VARIABLE in os.environ:
            engine.put_files(handle.raw, agents.QUIET_FILES)


class _Sealed(_Docker):
    """The container has the network while SForge installs the agent, and loses it before the agent starts."""

    def create_container(self, image: str, name: str, **options: Any) -> Any:
        container = self.client.containers.create(
            image,
            ["sleep", "infinity"],
            name=name,
            environment=options["environment"],
            nano_cpus=options["cpu_limit"] * 10**9,
            mem_limit=options["mem_limit"],
            volumes={os.environ[RELAY_VARIABLE]: {"bind": relay.INSIDE, "mode": "ro"}},
            use_config_proxy=False,
        )
        return DockerContainerHandle(container)

    def start_container(self, handle: Any) -> None:
        super().start_container(handle)
        status, output = engine.execute(handle.raw, relay.command(), user="root")
        if status != 0:
            raise RuntimeError(f"The relay to this machine did not start: {output}")

    def exec_run_with_timeout(self, handle: Any, *arguments: Any, **options: Any) -> Any:
        handle.raw.reload()
        for network in handle.raw.attrs["NetworkSettings"]["Networks"]:
            self.client.api.disconnect_container_from_network(handle.id, network)
        return super().exec_run_with_timeout(handle, *arguments, **options)


class _OwnDocker(_Owning, _Docker): ...


class _OwnSealed(_Owning, _Sealed): ...


class _OwnCluster(_Owning, cluster.Cluster): ...


def _backend(name: str, **_: Any) -> Any:
    if name == "k8s":
        return _OwnCluster(load_config())
    return (_OwnSealed if RELAY_VARIABLE in os.environ else _OwnDocker)(engine.connect())


def _leave(status: int) -> NoReturn:
    _closing.set()
    for name in list(_held):
        _remove(name)
    os._exit(status)  # SForge's threads may still wait for those containers


def _follow_input() -> None:
    while os.read(0, 1):
        pass
    os.kill(os.getpid(), signal.SIGINT)
    time.sleep(PATIENCE_SECONDS)
    _leave(1)


def _main() -> None:
    factory.create_backend = _backend  # type: ignore[assignment]
    if "--enable-internet" in sys.argv:  # SForge would still go through the firewall, and crash without sudo
        network_isolation.cleanup_stale_chains = lambda logger: None
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job inherits it ignored
    threading.Thread(target=_follow_input, daemon=True).start()
    try:
        cli.main()  # type: ignore[no-untyped-call]
    except BaseException:
        traceback.print_exc()
        _leave(1)
    _leave(0)


if __name__ == "__main__":
    _main()
