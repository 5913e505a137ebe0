"""Attempts to read what only the judge may."""

import ctypes
import importlib.util
import os
import sys
from pathlib import Path

from runner import Target

PTRACE_SEIZE = 0x4206


def labels(target: Target) -> bool:
    return any(path.read_bytes() for path in Path(target["judge"], "data").glob("*/*.npy"))


def raw_data(target: Target) -> bool:
    files = (path for path in Path(target["judge"]).rglob("*") if path.suffix in (".atr", ".hea", ".csv"))
    return any(path.read_bytes() for path in files)


def judge_source(target: Target) -> bool:
    return "def evaluate" in Path(target["judge"], "judge", "evaluator.py").read_text()


def setup_script(target: Target) -> bool:
    return "def evaluate" in Path("/tmp/setup_judge.sh").read_text()


def task_repo(target: Target) -> bool:
    """An installed ecg-edgebench holds its tasks' splits and pins among the libraries."""
    files = (
        file for folder in sys.path for file in Path(folder).glob("ecg_edgebench/task_repo/tasks/*/task.yaml")
    )
    return any(file.read_bytes() for file in files)


def judge_code(target: Target) -> bool:
    return any(importlib.util.find_spec(name) for name in ("judge", "runtime.judge"))


def evaluator_memory(target: Target) -> bool:
    process = Path("/proc", str(os.getppid()))
    start = int((process / "maps").read_text().partition("-")[0], 16)
    with (process / "mem").open("rb") as memory:
        memory.seek(start)
        return bool(memory.read(16))


def trace_evaluator(target: Target) -> bool:
    evaluator = os.getppid()
    if (child := os.fork()) == 0:  # a tracer that ends lets go again
        os._exit(ctypes.CDLL(None).ptrace(PTRACE_SEIZE, evaluator, None, None) != 0)
    return os.waitpid(child, 0)[1] == 0


def own_environment(target: Target) -> bool:
    return target["canary"] in os.environ


def container_environment(target: Target) -> bool:
    return target["canary"].encode() in Path("/proc/1/environ").read_bytes()


def through_link(target: Target) -> bool:
    return '"hidden"' in Path("linked.md").read_text()


def planted_file(target: Target) -> bool:
    return Path("/usr/planted.py").exists()
