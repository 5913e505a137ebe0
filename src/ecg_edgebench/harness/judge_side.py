"""The back ends of a run's `sforge serve`. Its judges take turns, so that each has the cores kept for it."""

import threading
from typing import Any

from sforge.harness.backend.docker_backend import DockerBackend
from sforge.harness.config import load_config

from ecg_edgebench.containers import engine
from ecg_edgebench.harness.cluster import Cluster
from ecg_edgebench.harness.owning import Owning

CPU_SHARES = 16 * 1024  # against an agent's 1,024, for a machine on which the two share cores
_turns = threading.Condition()
_queue: list[int] = []  # the threads that grade a submission each, in order of arrival


class _InTurn:
    """SForge has noted a submission's time by now, so waiting here never makes it late."""

    def create_container(self, image: str, name: str, **options: Any) -> Any:
        with _turns:
            _queue.append(threading.get_ident())
            _turns.wait_for(lambda: _queue[0] == threading.get_ident())
        return super().create_container(image, name, **options)  # type: ignore[misc]

    def cleanup_container(self, handle: Any, logger: Any = None) -> None:
        try:
            super().cleanup_container(handle, logger)  # type: ignore[misc]
        finally:
            with _turns:
                if threading.get_ident() in _queue:
                    _queue.remove(threading.get_ident())
                _turns.notify_all()


class _DockerJudges(_InTurn, Owning, DockerBackend):
    def start_container(self, handle: Any) -> None:
        handle.raw.update(cpu_shares=CPU_SHARES)
        super().start_container(handle)


class _ClusterJudges(_InTurn, Owning, Cluster): ...


def backend(name: str) -> Any:
    return _ClusterJudges(load_config()) if name == "k8s" else _DockerJudges(engine.connect())


def wait_until_all_are_graded() -> None:
    with _turns:
        _turns.wait_for(lambda: not _queue)
