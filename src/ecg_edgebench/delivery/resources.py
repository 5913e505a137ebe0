"""What a run's containers get: EdgeBench's official cores and memory, or more if a task needs more."""

from ecg_edgebench.task import benchmark
from ecg_edgebench.task.bundles import Package

JUDGE_GIB = 8


def cpus(package: Package) -> int:
    return max(benchmark.RUN_SETTINGS["work_cpu_limit"], package.cpus)


def judge_memory(package: Package) -> str:
    return f"{max(JUDGE_GIB, package.judge_gib)}g"
