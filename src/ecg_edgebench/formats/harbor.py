"""Harbor: a task folder whose verifier has an image of its own, and whose oracle is the reference."""

from pathlib import Path
from typing import Any

import tomli_w

from ecg_edgebench import base, local
from ecg_edgebench.bundle import Package
from ecg_edgebench.errors import progress
from ecg_edgebench.files import write_atomically, write_tree
from ecg_edgebench.formats import dockerfiles
from ecg_edgebench.formats.blobs import pack_part
from ecg_edgebench.formats.folders import new_task_folder
from ecg_edgebench.instructions import agent_prompt
from ecg_edgebench.submissions import solution_files

AGENT_USER = "agent"
BUILD_SECONDS = 1800
_JUDGED_ONCE = """
## In this harness
There is no submit command, and the judge gives you no scores or tracebacks while you work. It runs once, on
`solution/` as you leave it. So that folder must hold your best valid solution whenever you stop.
"""


def _environment(package: Package, gib: int) -> dict[str, Any]:
    return {
        "network_mode": "no-network",  # the hidden labels are published
        "cpus": package.cpus,
        "memory_mb": gib * 1024,
        "build_timeout_sec": BUILD_SECONDS,
    }


def _settings(package: Package) -> dict[str, Any]:
    task, cohort = package.task, package.cohort
    return {
        "schema_version": "1.4",
        "artifacts": [f"{task.cwd}/solution"],
        "task": {
            "name": f"{base.BENCHMARK_NAME}/{task.id}",
            "version": task.version,
            "description": task.description,
        },
        "metadata": {"title": task.name, "cohort": cohort.name}
        | ({"caveat": cohort.caveat} if cohort.caveat else {}),
        "agent": {"timeout_sec": base.RUN_SECONDS, "user": AGENT_USER},
        "environment": _environment(package, int(base.WORK_MEMORY.removesuffix("g"))),
        "verifier": {
            "timeout_sec": package.timeout_seconds,
            "user": "root",  # only root can confine the submission as another user
            "environment_mode": "separate",
            "environment": _environment(package, package.judge_gib),
        },
    }


def _write_script(path: Path, *lines: str) -> None:
    write_atomically(path, "\n".join(["#!/bin/bash", "set -euo pipefail", *lines]) + "\n")
    path.chmod(0o755)


def _write_images(package: Package, agent: Path, verifier: Path) -> None:
    prepared = local.prepare(package.task, package.cohort)
    packed = {p.name: pack_part(p.name, prepared[p.name], verifier / "blobs") for p in package.judge.parts}
    (agent / "blobs").mkdir(parents=True)  # each of the two folders is a build's whole context
    public = [blob.copied_to(agent / "blobs") for part in package.work.parts for blob in packed[part.name]]
    every = [blob for blobs in packed.values() for blob in blobs]
    steps = {
        agent: f"RUN (id {AGENT_USER} || useradd --create-home --shell /bin/bash {AGENT_USER}) \\\n"
        f" && install -d -o {AGENT_USER} -g {AGENT_USER} {package.work.home}\n"
        + dockerfiles.work_steps(package, agent, "workspace", public, AGENT_USER),
        verifier: dockerfiles.judge_steps(package, verifier, "grader", every) + "COPY test.sh /tests/\n",
    }
    lock = base.locked_requirements(package.task.repo)
    for context, own in steps.items():
        write_tree(context, {"Dockerfile": dockerfiles.BASE_STEPS + own, dockerfiles.REQUIREMENTS: lock})
    write_tree(agent / "workspace", package.work.files)
    write_tree(verifier / "grader", package.judge.files)
    _write_script(
        verifier / "test.sh",
        "# Harbor opens the reward's folder to every user, and brings the agent's own files in beside it.",
        "chmod 700 /logs",
        f"exec {package.judge_command('harbor')}",
    )


def _write_oracle(package: Package, folder: Path) -> None:
    task = package.task
    if "reference" not in task.solutions:
        progress(f"warning: {task.id} has no reference/, so Harbor's oracle agent has nothing to run")
        return
    for name, content in solution_files(task, "reference").items():
        write_atomically(folder / "reference" / name, content)
    _write_script(
        folder / "solve.sh",
        f"rm -rf {task.cwd}/solution",
        f'cp -R "$(dirname "$0")/reference" {task.cwd}/solution',
    )


def export(package: Package, out: Path) -> Path:
    """Add the task to the dataset in `out`, and give its folder."""
    with new_task_folder(out, package.task.id) as folder:
        _write_images(package, folder / "environment", folder / "tests")
        _write_oracle(package, folder / "solution")
        instruction = agent_prompt(package.task, package.cohort) + _JUDGED_ONCE
        write_tree(folder, {"task.toml": tomli_w.dumps(_settings(package)), "instruction.md": instruction})
    return out / package.task.id
