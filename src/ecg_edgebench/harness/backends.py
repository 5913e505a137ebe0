"""SForge's Docker back end, made to end its containers at once and to say what it saw in them."""

import contextlib
from collections.abc import Sequence
from typing import Any

import docker
import docker.errors
from sforge.harness.backend.docker_backend import DockerBackend

from ecg_edgebench.containers import engine


class WatchingBackend(DockerBackend):
    """For one judging. `companion` runs beside the judge, and `survivors` are what outlives it."""

    def __init__(self, client: docker.DockerClient, companion: Sequence[str] = ()) -> None:
        super().__init__(client)
        self._companion = list(companion)
        self._before: dict[str, str] = {}
        self.survivors: list[str] = []

    def start_container(self, handle: Any) -> None:
        super().start_container(handle)
        if self._companion:
            engine.execute(handle.raw, self._companion)
        self._before = engine.processes(handle.raw)

    def cleanup_container(self, handle: Any, logger: Any = None) -> None:
        with contextlib.suppress(docker.errors.APIError):  # it has already ended
            if self._before:
                after = engine.processes(handle.raw)
                self.survivors = [command for pid, command in after.items() if pid not in self._before]
                handle.raw.kill()  # SForge would wait out a grace period that its idle command ignores
        super().cleanup_container(handle, logger)
