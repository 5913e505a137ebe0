"""Judge through SForge's `judge_submission` and one of its back ends, in an image that no run can reach.

The image's task file exists only here and only in memory, so no `sforge serve` knows it.
"""

import dataclasses
import shlex
import threading
from typing import Any

import docker
from sforge.harness.benchmark import load_benchmark
from sforge.harness.config import get_env_directives, load_config
from sforge.harness.dockerfiles import get_dockerfile_judge
from sforge.harness.run_evaluation import judge_submission
from sforge.harness.task_spec import TaskSpec, make_task_spec

from ecg_edgebench import paths
from ecg_edgebench.containers import engine, mirror
from ecg_edgebench.delivery import sforge1
from ecg_edgebench.errors import CannotDo, progress
from ecg_edgebench.files import temporary_folder, write_tree
from ecg_edgebench.harness import cluster
from ecg_edgebench.harness.backends import WatchingBackend, judging
from ecg_edgebench.harness.base_image import build, ensure_base
from ecg_edgebench.judging.fitness import MayUseCluster
from ecg_edgebench.judging.output import read_output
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


class ThroughSForge(MayUseCluster):
    def __init__(self, client: docker.DockerClient, backend: str) -> None:
        self._client = client
        self._config = dataclasses.replace(load_config(), backend=backend, agent_api_key=None)
        self._platform = engine.native_platform(client) if backend == "docker" else benchmark.PLATFORM
        self._specs: dict[tuple[str, str, int], TaskSpec] = {}
        self._building = threading.Lock()
        self.on_cluster = backend == "k8s"
        if self.on_cluster:
            cluster.connect(self._config)  # so that a wrong setting is told at once

    def _backend(self) -> Any:
        return (
            WatchingBackend(self._client)
            if self._config.backend == "docker"
            else cluster.connect(self._config)
        )

    def _build(self, package: bundles.Package, spec: TaskSpec) -> None:
        base = ensure_base(self._client, package.task.repo, package.platform)
        with mirror.serving(self._client, base, package) as hosts:
            dockerfile = get_dockerfile_judge(spec.platform, base, spec.cwd, get_env_directives(self._config))
            scripts, extra_hosts = {"setup_judge.sh": spec.setup_judge_script}, self._config.extra_hosts or {}
            build(
                self._client, spec.judge_image_key, package.platform, dockerfile, scripts, extra_hosts | hosts
            )

    def _spec(self, task: Task, cohort: CohortSpec) -> TaskSpec:
        key = task.id, cohort.name, cohort.limits.seconds  # a slow machine stretches the limit
        with self._building:
            if key not in self._specs:
                package = dataclasses.replace(bundles.judge_only(task, cohort), platform=self._platform)
                spec = judge_only_spec(package)
                if not self._backend().image_exists(spec.judge_image_key):
                    if not engine.has_image(self._client, spec.judge_image_key):
                        self._build(package, spec)
                    if self._config.backend != "docker":
                        cluster.publish(self._client, self._config, spec.judge_image_key)
                self._specs[key] = spec
            return self._specs[key]

    def _judge(self, spec: TaskSpec, cohort: CohortSpec, submission: Submission) -> str:
        backend, cpus = self._backend(), cohort.limits.cpus
        cpus = engine.usable_cpus(self._client, cpus) if self._config.backend == "docker" else cpus
        config = dataclasses.replace(self._config, judge_cpu_limit=cpus, judge_mem_limit=None)
        with temporary_folder() as logs, judging(spec, backend) as name:
            return judge_submission(
                spec, pack(submission.files), config, backend, name, log_dir=logs
            ).raw_output

    def run(self, task: Task, cohort: CohortSpec, submission: Submission) -> str:
        spec = self._spec(task, cohort)
        command = [spec.judge.eval_cmd]
        if submission.refusal:
            command.append(shlex.quote(f"--refused={submission.refusal}"))
        else:
            command.append(f"--expect={submission.sha256}")
        spec = dataclasses.replace(spec, judge=dataclasses.replace(spec.judge, eval_cmd=" ".join(command)))
        output = self._judge(spec, cohort, submission)
        if self._config.backend == "k8s":
            try:
                read_output(output)
            except CannotDo:  # such as an upload that failed, or a slow kubectl
                progress("  the cluster gave no result; trying again")
                return self._judge(spec, cohort, submission)
        return output
