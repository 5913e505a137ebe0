"""Judge through SForge's `judge_submission` and one of its back ends, in an image that no run can reach.

The image's task file exists only here and only in memory, so no `sforge serve` knows it.
"""

import contextlib
import dataclasses
import shlex
import sys
import threading
from typing import Any

import docker
from sforge.harness.benchmark import load_benchmark
from sforge.harness.config import create_backend_from_config, get_env_directives, load_config
from sforge.harness.docker_build import _push_image
from sforge.harness.dockerfiles import get_dockerfile_judge
from sforge.harness.run_evaluation import judge_submission
from sforge.harness.task_spec import TaskSpec, make_task_spec

from ecg_edgebench import paths
from ecg_edgebench.containers import engine, mirror
from ecg_edgebench.delivery import sforge1
from ecg_edgebench.errors import CannotDo, progress
from ecg_edgebench.files import temporary_folder, write_tree
from ecg_edgebench.harness.backends import WatchingBackend, judging
from ecg_edgebench.harness.base_image import build, ensure_base
from ecg_edgebench.judging.runners import Runner
from ecg_edgebench.judging.submissions import Submission, pack
from ecg_edgebench.task import benchmark, bundles
from ecg_edgebench.task.model import CohortSpec, Task


def judge_only_spec(package: bundles.Package) -> TaskSpec:
    with temporary_folder() as folder:
        file = paths.task_json("judge_only")
        texts = {
            file: sforge1.judge_only_text(package),
            paths.BENCHMARK: sforge1.benchmark_text(package.task.repo, package.platform),
        }
        write_tree(folder, texts)
        return make_task_spec(folder / file, load_benchmark(folder / paths.SFORGE_FOLDER))


class ThroughSForge(Runner):
    def __init__(self, client: docker.DockerClient, backend: str) -> None:
        self._client = client
        self._config = dataclasses.replace(load_config(), backend=backend, agent_api_key=None)
        self._platform = engine.native_platform(client) if backend == "docker" else benchmark.PLATFORM
        self._specs: dict[tuple[str, str], TaskSpec] = {}
        self._building = threading.Lock()
        if backend == "k8s" and not self._config.k8s_image_registry:
            raise CannotDo(
                "Set SFORGE_K8S_IMAGE_REGISTRY to a private registry: the image holds hidden labels."
            )

    def _backend(self) -> Any:
        if self._config.backend == "docker":
            return WatchingBackend(self._client)
        try:
            return create_backend_from_config(self._config)
        except (RuntimeError, OSError) as error:
            raise CannotDo(
                f"SForge cannot use the cluster: {error}. Check kubectl and its settings."
            ) from error

    def _build(self, package: bundles.Package, spec: TaskSpec) -> None:
        base = ensure_base(self._client, package.task.repo, package.platform)
        with mirror.serving(self._client, base, package.task.datasets(package.judge.parts)) as hosts:
            dockerfile = get_dockerfile_judge(spec.platform, base, spec.cwd, get_env_directives(self._config))
            scripts, extra_hosts = {"setup_judge.sh": spec.setup_judge_script}, self._config.extra_hosts or {}
            build(
                self._client, spec.judge_image_key, package.platform, dockerfile, scripts, extra_hosts | hosts
            )

    def _publish(self, tag: str) -> None:
        remote = f"{self._config.k8s_image_registry}/{tag}"
        progress(f"Pushing {remote}. It holds the final labels: keep it from agents.")
        with contextlib.redirect_stdout(sys.stderr):
            if not _push_image(self._client, tag, remote):
                raise CannotDo(f"Could not push {remote}; see above. Check `docker login`.")

    def _spec(self, task: Task, cohort: CohortSpec) -> TaskSpec:
        with self._building:
            if (task.id, cohort.name) not in self._specs:
                package = dataclasses.replace(bundles.judge_only(task, cohort), platform=self._platform)
                spec = judge_only_spec(package)
                if not self._backend().image_exists(spec.judge_image_key):
                    if not engine.has_image(self._client, spec.judge_image_key):
                        self._build(package, spec)
                    if self._config.backend != "docker":
                        self._publish(spec.judge_image_key)
                self._specs[task.id, cohort.name] = spec
            return self._specs[task.id, cohort.name]

    def run(self, task: Task, cohort: CohortSpec, submission: Submission) -> str:
        spec, backend, cpus = self._spec(task, cohort), self._backend(), cohort.limits.cpus
        if submission.refusal:
            command = f"{spec.judge.eval_cmd} {shlex.quote(f'--refused={submission.refusal}')}"
            spec = dataclasses.replace(spec, judge=dataclasses.replace(spec.judge, eval_cmd=command))
        cpus = engine.usable_cpus(self._client, cpus) if self._config.backend == "docker" else cpus
        config = dataclasses.replace(self._config, judge_cpu_limit=cpus, judge_mem_limit=None)
        with temporary_folder() as logs, judging(spec, backend) as name:
            return judge_submission(
                spec, pack(submission.files), config, backend, name, log_dir=logs
            ).raw_output
