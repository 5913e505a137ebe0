"""SForge's Docker back end, made to end its containers at once and to say what it saw in them."""

import contextlib
import uuid
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath
from typing import Any

import docker
import docker.errors
from sforge.harness.backend.docker_backend import DockerBackend
from sforge.harness.task_spec import TaskSpec

from ecg_edgebench import processes
from ecg_edgebench.containers import engine, janitor
from ecg_edgebench.harness import cluster


class WatchingBackend(DockerBackend):
    """For one judging. `companion` runs beside the judge, and `survivors` are what outlives it."""

    def __init__(self, client: docker.DockerClient, companion: Sequence[str] = ()) -> None:
        super().__init__(client)
        self._companion = list(companion)
        self._before: dict[str, str] = {}
        self.survivors: list[str] = []

    def start_container(self, handle: Any) -> None:
        super().start_container(handle)
        if processes.interrupted.is_set():  # before there was a container to stop
            raise KeyboardInterrupt
        if self._companion:
            engine.execute(handle.raw, self._companion)
        self._before = engine.processes(handle.raw)

    def copy_to_container(self, handle: Any, src: Path, dst: PurePosixPath) -> None:
        """SForge's own first runs `mkdir` in the container, which costs more than the copy."""
        engine.put_files(handle.raw, {str(dst): src.read_bytes()})

    def cleanup_container(self, handle: Any, logger: Any = None) -> None:
        if handle is None:
            return
        with contextlib.suppress(docker.errors.APIError):  # it has already ended
            if self._before:
                after = engine.processes(handle.raw)
                self.survivors = [command for pid, command in after.items() if pid not in self._before]
        with contextlib.suppress(docker.errors.APIError):  # it is already being removed
            handle.raw.remove(
                force=True
            )  # SForge would wait out a grace period that its idle command ignores


@contextlib.contextmanager
def judging(spec: TaskSpec, backend: Any) -> Iterator[str]:
    """An id under which SForge may judge once. Its container does not outlive this command."""
    submission_id = uuid.uuid4().hex[:12]
    name = f"{spec.benchmark_name}.judge.{spec.task_id}.{submission_id}"  # as SForge names it
    with (
        janitor.answering_for(name) if backend.backend_name == "docker" else contextlib.nullcontext(),
        processes.stoppable(lambda: backend.remove_container_by_name(name)),
    ):
        yield submission_id


def remove_agents_container(run_folder: Path, client: docker.DockerClient, backend: str) -> None:
    chosen = cluster.connect() if backend == "k8s" else DockerBackend(client)
    chosen.remove_container_by_name(f"sforge.run.{run_folder.name}.{run_folder.parent.name}")
