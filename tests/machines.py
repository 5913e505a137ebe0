"""Other machines, made by adding their faults to a task repo's own copy of the runtime."""

import shutil

from runtime.released import MOVED
from support import ROOT

# As under Rosetta or QEMU.
NO_SECCOMP = """
import pyseccomp
def _refuse(rules): raise OSError(125, "Operation canceled")
pyseccomp.SyscallFilter.load = _refuse
"""
NO_MEMORY_FIGURES = "def _bytes(pattern, file): return 0"
GVISOR = """
def _bytes(pattern, file):
    if file.name == "smaps_rollup":
        raise FileNotFoundError(file)
    return sum(map(int, pattern.findall(re.sub(rb"(?m)^(Rss|VmSwap).*", b"", file.read_bytes())))) << 10
"""
NO_ROOT = "def _become_own_user(cell): raise PermissionError('only root can change user')"


def inject(repo, module, fault):
    runtime = shutil.copytree(ROOT / "task_repo/runtime", repo / "runtime")
    with (runtime / f"{MOVED[module].replace('.', '/')}.py").open("a") as source:
        source.write(f"\n{fault}\n")
