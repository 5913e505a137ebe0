"""Other machines, made by adding their faults to a task repo's own copy of the runtime."""

import os
import shutil
import sys

from support import ROOT

# As under Rosetta or QEMU.
NO_SECCOMP = """
import pyseccomp
def _refuse(rules): raise OSError(125, "Operation canceled")
pyseccomp.SyscallFilter.load = _refuse
"""
LANDLOCK = 444  # the call that makes a set of rules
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
    (file,) = runtime.glob(f"*/{module}.py")
    with file.open("a") as source:
        source.write(f"\n{fault}\n")


def command_on(*, root=True, lacking=()):
    """What to put before a command, so that it alone has no root, or a kernel without these calls."""
    script = f"""
import errno, os, sys, pyseccomp
rules = pyseccomp.SyscallFilter(pyseccomp.ALLOW)
for call in {lacking!r}:
    rules.add_rule(pyseccomp.ERRNO(errno.ENOSYS), call)
rules.load()
os.execvp(sys.argv[1], sys.argv[1:])
"""
    without_root = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"]
    return [*(without_root if os.geteuid() == 0 and not root else []), sys.executable, "-c", script]
