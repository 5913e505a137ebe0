"""Whether this machine, and not the submission, may have caused a result."""

import contextlib
import os
import resource
from pathlib import Path

from ecg_edgebench import processes
from ecg_edgebench.judging.runners import Here, Runner
from ecg_edgebench.results import Result
from ecg_edgebench.task.bundles import EVALUATOR_MIB
from ecg_edgebench.task.spec import LimitKeys

CLOCK_SHARE = 0.5  # of the time limit. A submission that takes more may have fitted its work to the clock
_CGROUPS = Path("/sys/fs/cgroup")


class MayUseCluster(Runner):
    on_cluster: bool  # whether its judges get their cores and memory on other machines


def timed_out(result: Result) -> bool:
    return result.out_of_time or result.cause == "time"


def depends_on_speed(result: Result, limits: LimitKeys) -> bool:
    return timed_out(result) or result.seconds > CLOCK_SHARE * limits.seconds


def _lowered_limit(limits: LimitKeys) -> str | None:
    """The shell's option for a limit that a worker would inherit, and could meet."""
    least = {
        "-v": (resource.RLIMIT_AS, 1 << 47),  # libraries reserve far more than they use
        "-d": (resource.RLIMIT_DATA, 1 << 47),
        "-t": (resource.RLIMIT_CPU, limits.seconds * limits.cpus),
        "-f": (resource.RLIMIT_FSIZE, 1 << 30),
        "-u": (resource.RLIMIT_NPROC, 512),
        "-n": (resource.RLIMIT_NOFILE, 1024),
    }
    for option, (kind, needed) in least.items():
        if (allowed := resource.getrlimit(kind)[0]) != resource.RLIM_INFINITY and allowed < needed:
            return option
    return None


def _own_memory_mib() -> int:
    """A container or a batch system can allow less than the machine has."""
    allowed = [processes.memory_mib()]
    with contextlib.suppress(OSError):
        group = Path(Path("/proc/self/cgroup").read_text().rpartition("::/")[2].strip())
        for folder in (group, *group.parents):
            with contextlib.suppress(OSError, ValueError):  # it sets none
                allowed.append(int((_CGROUPS / folder / "memory.max").read_text()) >> 20)
    return min(allowed)


def shortage(runner: Runner, limits: LimitKeys, result: Result) -> str | None:
    """What the machine lacks that could explain this result. None if the result is the submission's own."""
    if (isinstance(runner, MayUseCluster) and runner.on_cluster) or result.cause == "files":
        return None
    inherits = isinstance(runner, Here)  # a container does not get the limits of our process
    cores = processes.usable_cores() if inherits else os.cpu_count() or 1
    memory = _own_memory_mib() if inherits else processes.memory_mib()
    if cores < limits.cpus and depends_on_speed(result, limits):
        return f"this machine gives it {cores} of the task's {limits.cpus} cores"
    if memory < (needed := limits.memory_mib + EVALUATOR_MIB) and result.cause == "killed":
        return f"this machine gives it {memory:,} of the task's {needed:,} MiB"
    if inherits and not result.valid and (option := _lowered_limit(limits)):
        return f"the shell's `ulimit {option}` is too low for the task"
    return "the disk was full" if result.cause == "disk" else None
