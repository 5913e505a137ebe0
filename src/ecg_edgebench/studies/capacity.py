"""How many runs a machine holds at once. Each has cores and memory for its agent, and for one judge."""

import math
import os
import shutil
from dataclasses import dataclass
from pathlib import Path

import docker
from docker.utils import parse_bytes

from ecg_edgebench.errors import progress
from ecg_edgebench.harness import cluster
from ecg_edgebench.harness.plan import Plan
from ecg_edgebench.results.requests import RunRecord
from ecg_edgebench.task.benchmark import RUN_SETTINGS
from ecg_edgebench.task.bundles import Package

WORKING_GIB = 5  # on each disk, for an agent's program, its files and its transcript


def cores(run: RunRecord) -> int:
    return run.cpus + (run.judge_cpus or run.cpus)


def gib(run: RunRecord) -> float:
    return (parse_bytes(run.memory) + parse_bytes(run.judge_memory or 0)) / 2**30


def archives_gib(package: Package, seconds: int) -> float:
    """SForge keeps every submission, and each may be as large as its task allows."""
    own = min(1 + seconds // RUN_SETTINGS["submission_cooldown"], package.task.max_submissions or math.inf)
    timed = seconds // RUN_SETTINGS["eval_interval"]
    return (own + timed) * package.cohort.limits.submission_kib / 2**20


def _free_gib(place: Path) -> float:
    existing = next(folder for folder in (place, *place.parents) if os.path.exists(folder))
    return shutil.disk_usage(existing).free / 2**30


@dataclass(frozen=True)
class Capacity:
    cores: float
    gib: float
    disks: dict[Path, float]  # the GiB that one run may write to each
    jobs: int | None = None

    def short_disks(self, runs: int = 1) -> list[str]:
        return [
            f"The disk of {place} has {free:.1f} GiB free, and a run may write {each:.0f}. Make room on it."
            for place, each in self.disks.items()
            if (free := _free_gib(place)) < runs * each
        ]

    def holds(self, runs: list[RunRecord]) -> bool:
        """A run that is alone may lend its agent's cores to its judge."""
        if len(runs) == 1:
            return True
        fits = sum(map(cores, runs)) <= self.cores and sum(map(gib, runs)) <= self.gib
        return fits and len(runs) <= (self.jobs or math.inf) and not self.short_disks(len(runs))


def capacity_for(plan: Plan, client: docker.DockerClient) -> Capacity:
    disks = {plan.logs: WORKING_GIB + max(archives_gib(each, plan.seconds) for each in plan.packages)}
    if plan.backend == "docker":
        machine = client.info()
        if os.path.isdir(machine["DockerRootDir"]):
            disks[Path(machine["DockerRootDir"])] = WORKING_GIB
        return Capacity(machine["NCPU"], machine["MemTotal"] / 2**30, disks, plan.jobs)
    if plan.jobs:  # a cluster may grow
        return Capacity(math.inf, math.inf, disks, plan.jobs)
    if size := cluster.connect().size():
        return Capacity(*size, disks)
    progress("The cluster does not list its nodes, so runs go one by one. Give --jobs for more at once.")
    return Capacity(math.inf, math.inf, disks, 1)
