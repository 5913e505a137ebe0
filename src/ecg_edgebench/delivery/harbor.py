"""Harbor: a task folder whose verifier has an image of its own, and whose oracle is the reference."""

from pathlib import Path

import tomli_w

from ecg_edgebench.delivery import dockerfiles
from ecg_edgebench.delivery.blobs import pack_part
from ecg_edgebench.errors import progress
from ecg_edgebench.files import new_folder, write_atomically, write_tree
from ecg_edgebench.task import benchmark
from ecg_edgebench.task.bundles import Package
from ecg_edgebench.task.instructions import agent_prompt

AGENT_USER = "agent"
BUILD_SECONDS = 1800
_JUDGED_ONCE = """
## In this harness
There is no submit command, and the judge gives you no scores or tracebacks while you work. It runs once, on
`solution/` as you leave it. So that folder must hold your best valid solution whenever you stop, and no
file `FINAL` is needed.
"""


def _environment(package: Package, gib: int) -> dict[str, object]:
    return {
        "network_mode": "no-network",  # the hidden labels are published
        "cpus": package.cpus,
        "memory_mb": gib * 1024,
        "build_timeout_sec": BUILD_SECONDS,
    }


def _settings(package: Package) -> dict[str, object]:
    task, cohort = package.task, package.cohort
    return {
        "schema_version": "1.4",
        "artifacts": [f"{task.cwd}/solution"],
        "task": {
            "name": f"{benchmark.BENCHMARK_NAME}/{task.id}",
            "version": task.version,
            "description": task.description,
        },
        "metadata": {"title": task.name, "cohort": cohort.name, "direction": task.scale.direction}
        | ({"caveat": cohort.caveat} if cohort.caveat else {}),
        "agent": {"timeout_sec": benchmark.RUN_SECONDS, "user": AGENT_USER},
        "environment": _environment(package, int(benchmark.WORK_MEMORY.removesuffix("g"))),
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


def _write_images(package: Package, agent: Path, verifier: Path, prepared: dict[str, Path]) -> None:
    # Each of the two folders is a build's whole context, so both get the public parts.
    public, every = (
        [blob for part in side.parts for blob in pack_part(part.name, prepared[part.name], context / "blobs")]
        for side, context in ((package.work, agent), (package.judge, verifier))
    )
    steps = {
        agent: f"RUN (id {AGENT_USER} || useradd --create-home --shell /bin/bash {AGENT_USER}) \\\n"
        f" && install -d -o {AGENT_USER} -g {AGENT_USER} {package.work.home}\n"
        + dockerfiles.work_steps(package, agent, "workspace", public, AGENT_USER),
        verifier: dockerfiles.judge_steps(package, verifier, "grader", every) + "COPY test.sh /tests/\n",
    }
    lock = benchmark.locked_requirements(package.task.repo)
    for context, own in steps.items():
        write_tree(
            context,
            {"Dockerfile": dockerfiles.base_steps(package.platform) + own, dockerfiles.REQUIREMENTS: lock},
        )
    write_tree(agent / "workspace", package.work.kept)
    write_tree(verifier / "grader", package.judge.files)
    _write_script(
        verifier / "test.sh",
        "# Harbor opens the reward's folder to every user, and brings the agent's own files in beside it.",
        "chmod 700 /logs",
        f"exec {package.judge_command('harbor')}",
    )


def _write_oracle(package: Package, folder: Path, reference: dict[str, bytes]) -> None:
    task = package.task
    if not reference:
        progress(f"warning: {task.id} has no reference/, so Harbor's oracle agent has nothing to run")
        return
    write_tree(folder / "reference", reference)
    _write_script(
        folder / "solve.sh",
        f"rm -rf {task.cwd}/solution",
        f'cp -R "$(dirname "$0")/reference" {task.cwd}/solution',
    )


def export(package: Package, out: Path, prepared: dict[str, Path], reference: dict[str, bytes]) -> Path:
    """Add the task to the dataset in `out`, and give its folder."""
    with new_folder(out / package.task.id) as folder:
        _write_images(package, folder / "environment", folder / "tests", prepared)
        _write_oracle(package, folder / "solution", reference)
        instruction = agent_prompt(package.task, package.cohort) + _JUDGED_ONCE
        write_tree(folder, {"task.toml": tomli_w.dumps(_settings(package)), "instruction.md": instruction})
    return out / package.task.id
