"""SForge's own build and judge path, for one delivery."""

import contextlib
import os
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import docker
from sforge.harness.benchmark import load_benchmark
from sforge.harness.config import load_config
from sforge.harness.run_evaluation import judge_submission
from sforge.harness.task_spec import make_task_spec

from ecg_edgebench import paths
from ecg_edgebench.containers import engine, mirror, stand_in
from ecg_edgebench.delivery import generated, sforge1
from ecg_edgebench.errors import CannotDo, progress
from ecg_edgebench.files import Json, read_json, temporary_folder
from ecg_edgebench.harness import settings
from ecg_edgebench.harness.backends import WatchingBackend, judging
from ecg_edgebench.harness.base_image import ensure_base_of
from ecg_edgebench.processes import run_with_heartbeat
from ecg_edgebench.schema import Stored, parse
from ecg_edgebench.task import benchmark
from ecg_edgebench.task.bundles import Package
from ecg_edgebench.task.model import Task


class Report(Stored):
    """What we read of SForge's `report.json`."""

    valid: bool
    score: float | None
    summary: str | None
    details: list[Json]
    metrics: Json
    timed_out: bool


@dataclass(frozen=True)
class Graded:
    report: Report
    output: str  # all that the judge printed
    survivors: list[str]  # processes left in the container after the judge


def delivered_files(package: Package) -> dict[str, str]:
    """What SForge reads for this task, as the sources give it."""
    return {
        paths.task_json(package.task.id): sforge1.task_text(package),
        paths.BENCHMARK: sforge1.benchmark_text(package.task.repo, package.platform),
    }


class Session:
    def __init__(self, client: docker.DockerClient, task: Task, delivery: Path, logs: Path) -> None:
        self.client = client
        self.task = task
        self._tasks_dir = delivery / paths.SFORGE_FOLDER
        self._logs = logs
        try:
            self.spec = make_task_spec(delivery / paths.task_json(task.id), load_benchmark(self._tasks_dir))
        except Exception as error:  # its loader has no error of its own
            raise CannotDo(
                f"SForge cannot load {task.id} from {self._tasks_dir} ({error!r}). "
                "Run `ecg-edgebench generate`."
            ) from error
        self._platform = generated.delivered_platform(delivery)
        self._cpus = engine.usable_cpus(client, self.spec.judge.cpu_limit or 1)

    def base_kind(self) -> str:
        stood_in = stand_in.LABEL in self.client.images.get(self.spec.base_image_tag).labels
        official = benchmark.official_image(self._platform)
        return f"a debootstrap stand-in for {official}" if stood_in else official

    def build(self, package: Package) -> dict[str, dict[str, str]]:
        """`sforge build`. Gives each image's tag and id."""
        tags = {
            "base": ensure_base_of(self.client, self.spec.base_image_spec or {}, self._platform),
            "work": self.spec.work_image_key,
            "judge": self.spec.judge_image_key,
        }
        with paths.cache_lock(f"images-{self.task.id}"):  # a second caller waits, then finds them built
            self._build_missing(tags, package)
        return {role: {"tag": tag, "id": str(self.client.images.get(tag).id)} for role, tag in tags.items()}

    def _build_missing(self, tags: dict[str, str], package: Package) -> None:
        if not all(engine.has_image(self.client, tag) for tag in tags.values()):
            progress(f"Building the images of {self.task.id}")
            with mirror.serving(self.client, tags["base"], package) as hosts:
                extra = [
                    os.environ.get("SFORGE_EXTRA_HOSTS"),
                    *(f"{name}:{ip}" for name, ip in hosts.items()),
                ]
                self._sforge(
                    "build",
                    SFORGE_EXTRA_HOSTS=",".join(filter(None, extra)),
                    **settings.bypassing_proxy(*hosts),
                )

    def evaluate(self, archive: bytes) -> Report:
        """`sforge eval`, which exits 0 after an error too: only its report counts."""
        with judging(self.spec, WatchingBackend(self.client)) as run_id:
            file = self._logs / f"{run_id}.tar.gz"
            file.write_bytes(archive)
            printed = self._sforge(
                "eval", f"--archive={file}", f"--run-id={run_id}", f"--judge-cpu-limit={self._cpus}"
            )
        report = self._logs / "runs" / run_id / self.task.id / "submissions" / "manual-1" / "report.json"
        if not report.exists():
            raise CannotDo(f"`sforge eval` wrote no report. It said:\n{printed[-1500:]}")
        return parse(Report, read_json(report), report)

    def grade(self, archive: bytes, environment: dict[str, str], companion: list[str]) -> Graded:
        """SForge's `judge_submission`, with these variables and this command in the judge's container."""
        config, backend = load_config(), WatchingBackend(self.client, companion)
        config.log_dir, config.judge_cpu_limit, config.judge_extra_env = self._logs, self._cpus, environment
        with judging(self.spec, backend) as name:
            report = judge_submission(self.spec, archive, config, backend, name)
        return Graded(Report(**report.to_dict()), report.raw_output, backend.survivors)

    def _sforge(self, command: str, *arguments: str, **variables: str) -> str:
        line = [sys.executable, "-P", "-m", "sforge", command, "--task", self.task.id, *arguments]
        # Not --tasks-dir and --log-dir: both flags crash SForge 1.0.0.
        folders = {"SFORGE_TASKS_DIR": str(self._tasks_dir), "SFORGE_LOG_DIR": str(self._logs)}
        status, printed = run_with_heartbeat(
            line, variables | folders, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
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
