"""SForge's own build and judge path, for one delivery."""

import contextlib
import os
import subprocess
import sys
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import docker
from sforge.harness.backend.docker_backend import DockerBackend
from sforge.harness.benchmark import load_benchmark
from sforge.harness.config import load_config
from sforge.harness.run_evaluation import judge_submission
from sforge.harness.task_spec import make_task_spec

from ecg_edgebench import base, paths
from ecg_edgebench.containers import engine, mirror, stand_in
from ecg_edgebench.errors import CannotDo, progress
from ecg_edgebench.files import read_json, temporary_folder
from ecg_edgebench.harness.base_image import ensure_base
from ecg_edgebench.manifest import Task
from ecg_edgebench.processes import run_with_heartbeat
from ecg_edgebench.shortcuts import Graded


class _WatchingBackend(DockerBackend):
    """SForge's back end, with a command of ours beside the judge, and a note of what outlives the judge."""

    def __init__(self, client: docker.DockerClient, companion: list[str]) -> None:
        super().__init__(client)
        self._companion = companion
        self._before: dict[str, str] = {}
        self.survivors: list[str] = []

    def start_container(self, handle: Any) -> None:
        super().start_container(handle)
        container = self.client.containers.get(handle.id)
        if self._companion:
            engine.execute(container, self._companion)
        self._before = engine.processes(container)

    def cleanup_container(self, handle: Any, logger: Any = None) -> None:
        try:
            if self._before:
                container = self.client.containers.get(handle.id)
                after = engine.processes(container)
                self.survivors = [command for pid, command in after.items() if pid not in self._before]
                container.kill()  # SForge would wait out a grace period that its idle command ignores
        finally:
            super().cleanup_container(handle, logger)


class Session:
    def __init__(self, client: docker.DockerClient, task: Task, delivery: Path, logs: Path) -> None:
        self.client = client
        self.task = task
        self._tasks_dir = delivery / paths.SFORGE_FOLDER
        self._logs = logs
        self.spec = make_task_spec(delivery / paths.task_json(task.id), load_benchmark(self._tasks_dir))
        self._cpus = engine.usable_cpus(client, self.spec.judge.cpu_limit or 1)

    def base_kind(self) -> str:
        stood_in = stand_in.LABEL in self.client.images.get(self.spec.base_image_tag).labels
        return f"a debootstrap stand-in for {base.OFFICIAL_IMAGE}" if stood_in else base.OFFICIAL_IMAGE

    def build(self, datasets: list[str]) -> dict[str, dict[str, str]]:
        """`sforge build`. Gives each image's tag and id."""
        tags = {
            "base": ensure_base(self.client, self.task.repo),
            "work": self.spec.work_image_key,
            "judge": self.spec.judge_image_key,
        }
        if not all(engine.has_image(self.client, tag) for tag in tags.values()):
            progress(f"Building the images of {self.task.id}")
            with mirror.serving(self.client, tags["base"], datasets) as hosts:
                extra = [
                    os.environ.get("SFORGE_EXTRA_HOSTS"),
                    *(f"{name}:{ip}" for name, ip in hosts.items()),
                ]
                self._sforge("build", SFORGE_EXTRA_HOSTS=",".join(filter(None, extra)))
        return {role: {"tag": tag, "id": str(self.client.images.get(tag).id)} for role, tag in tags.items()}

    def evaluate(self, archive: bytes) -> dict[str, Any]:
        """`sforge eval`, which exits 0 after an error too: only its report counts."""
        run_id, file = uuid.uuid4().hex[:12], self._logs / "submission.tar.gz"
        file.write_bytes(archive)
        printed = self._sforge(
            "eval", f"--archive={file}", f"--run-id={run_id}", f"--judge-cpu-limit={self._cpus}"
        )
        report = self._logs / "runs" / run_id / self.task.id / "submissions" / "manual-1" / "report.json"
        if not report.exists():
            raise CannotDo(f"`sforge eval` wrote no report. It said:\n{printed[-1500:]}")
        return read_json(report)

    def grade(self, archive: bytes, environment: dict[str, str], companion: list[str]) -> Graded:
        """SForge's `judge_submission`, with these variables and this command in the judge's container."""
        config, backend = load_config(), _WatchingBackend(self.client, companion)
        config.log_dir, config.judge_cpu_limit, config.judge_extra_env = self._logs, self._cpus, environment
        report = judge_submission(self.spec, archive, config, backend)
        return Graded(report.to_dict(), report.raw_output, backend.survivors)

    def _sforge(self, command: str, *arguments: str, **variables: str) -> str:
        line = [sys.executable, "-P", "-m", "sforge", command, "--task", self.task.id, *arguments]
        # Not --tasks-dir and --log-dir: both flags crash SForge 1.0.0.
        folders = {"SFORGE_TASKS_DIR": str(self._tasks_dir), "SFORGE_LOG_DIR": str(self._logs)}
        environment = os.environ | variables | folders
        status, printed = run_with_heartbeat(
            line, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
        )
        if status != 0:
            errors = [row for row in printed.splitlines() if row.lower().startswith("error:")]
            raise CannotDo(
                f"`sforge {command}` failed:\n" + "\n".join(errors[-5:] or printed.splitlines()[-1:])
            )
        return printed


@contextlib.contextmanager
def open_session(client: docker.DockerClient, task: Task, delivery: Path) -> Iterator[Session]:
    with temporary_folder() as logs:
        yield Session(client, task, delivery, logs)
