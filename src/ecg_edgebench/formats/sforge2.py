"""SForge 2.0: a benchmark folder with a shared base, and for each task two Dockerfiles and its blobs."""

from pathlib import Path
from typing import Any

import tomli_w

from ecg_edgebench import base, local
from ecg_edgebench.bundle import Package
from ecg_edgebench.errors import CannotDo, progress
from ecg_edgebench.files import read_text, write_atomically, write_tree
from ecg_edgebench.formats import dockerfiles
from ecg_edgebench.formats.blobs import Blob, pack_part
from ecg_edgebench.formats.folders import new_task_folder
from ecg_edgebench.instructions import agent_prompt

BASE_FOLDER = f"bases/{base.BASE_NAME}"
HARNESS_FOLDER = "/opt/sforge"  # holds the result, and the submitted archive before its filter
_FROM_BASE = "ARG BASE_IMAGE\nFROM ${BASE_IMAGE}\n"


def _settings(package: Package, blobs: dict[str, str]) -> dict[str, Any]:
    task = package.task
    return {
        "schema_version": 0,
        "id": task.id,
        "name": task.name,
        "version": task.version,
        "category": "Scientific Problems & ML",
        "language": "Python",
        "description": task.description,
        "status": "migrated-unchecked",  # an export does not compare itself with the 1.x judge
        "cohort": package.cohort.name,
        "environment": {
            "base": base.BASE_NAME,
            "platform": base.PLATFORM,
            "cwd": task.cwd,
            "internet": False,
            "cpus": package.cpus,
            "memory": base.WORK_MEMORY,
        },
        "submission": {"paths": ["solution"], "exclude": ["__pycache__", "*.pyc"]},
        "judge": {
            "cmd": package.judge_command("sforge2"),
            "timeout_sec": package.timeout_seconds,
            "internet": False,
            "cpus": package.cpus,
            "memory": f"{package.judge_gib}g",
        },
        "score": {"direction": "maximize", "rescale": {"kind": "linear", "lower": 0.0, "upper": 100.0}},
        "blobs": [{"path": path, "sha256": digest} for path, digest in blobs.items()],
    }


def _notes(package: Package, blobs: dict[str, str]) -> str:
    task, cohort = package.task, package.cohort
    sources = [task.sources[name] for name in sorted({s for p in package.judge.parts for s in p.sources})]
    origins = [
        "- " + ", ".join(source[key] for key in ("title", "path", "url", "licence") if key in source)
        for source in sources
    ]
    issues = [
        *([cohort.caveat] if cohort.caveat else []),
        *(["The hidden labels can be looked up online, so `internet` must stay false."] if sources else []),
        *(
            f"{' and '.join(pair['records'])} are one subject. {pair['known_flaw']}"
            for pair in task.same_subject
            if sources and pair.get("known_flaw")
        ),
        f"Every score hints at the hidden labels, so allow a run {task.max_submissions} submissions.",
        f"As exported, `{BASE_FOLDER}/Dockerfile` names its parent by tag and takes today's Debian packages. "
        "EdgeBench asks for a digest and a dated snapshot: add both before you propose the task.",
    ]
    lines = [
        f"# {task.id}",
        "\n## Source",
        f"Written by `ecg-edgebench export sforge2` from version {task.version}, cohort `{cohort.name}`.\n",
        *(origins or ["The data is made by the task's own code."]),
        "\nEach blob holds one part of the cohort: NumPy arrays, and a manifest of their digests.\n",
        *(f"- `{path}`: SHA-256 `{digest}`" for path, digest in blobs.items()),
        "\n## Deviations from v1",
        "The evaluator's files are those of the SForge 1.x package. The data comes from blobs instead of a "
        "download during the build, and the agent is root.",
        "\n## Regression summary",
        "Exporting scores nothing. Compare `sforge eval` with `ecg-edgebench judge` on the same submissions.",
        "\n## Known issues",
        *(f"- {issue}" for issue in issues),
    ]
    return "\n".join(lines) + "\n"


def _write_task(package: Package, folder: Path) -> None:
    prepared = local.prepare(package.task, package.cohort)
    public = [part.name for part in package.work.parts]
    packed: dict[str, list[Blob]] = {}
    for part in package.judge.parts:  # the judge's build reads the public blobs where the agent's does
        role = "environment" if part.name in public else "judge"
        packed[part.name] = pack_part(part.name, prepared[part.name], folder / role / "blobs")
    for_agent = [blob for name in public for blob in packed[name]]
    for_judge = [blob for blobs in packed.values() for blob in blobs]
    digests = {blob.path.relative_to(folder).as_posix(): blob.sha256 for blob in for_judge}
    write_tree(folder / "environment/workspace", package.work.files)
    write_tree(folder / "judge/grader", package.judge.files)
    files = {
        "task.toml": tomli_w.dumps(_settings(package, digests)),
        "instruction.md": agent_prompt(package.task, package.cohort),
        "NOTES.md": _notes(package, digests),
        ".gitignore": "/environment/blobs/\n/judge/blobs/\n",
        "environment/Dockerfile": _FROM_BASE
        + "# The build's context holds the judge's files too: never copy more than environment/.\n"
        + dockerfiles.work_steps(package, folder, "environment/workspace", for_agent),
        "judge/Dockerfile": _FROM_BASE
        + dockerfiles.judge_steps(package, folder, "judge/grader", for_judge, HARNESS_FOLDER),
    }
    write_tree(folder, files)


def export(package: Package, out: Path) -> Path:
    """Add the task to the benchmark in `out`, and give its folder. No file that is there is changed."""
    lock, lock_file = base.locked_requirements(package.task.repo), f"{BASE_FOLDER}/{dockerfiles.REQUIREMENTS}"
    if (out / BASE_FOLDER / "Dockerfile").exists() and not (
        (out / lock_file).exists() and read_text(out / lock_file) == lock
    ):
        raise CannotDo(
            f"{out / BASE_FOLDER} holds other libraries than this task's, which could move its scores. "
            "Export into another folder."
        )
    name = f"tasks/{package.task.id}"
    with new_task_folder(out, name) as folder:
        _write_task(package, folder)
    shared = {
        lock_file: lock,
        f"{BASE_FOLDER}/Dockerfile": dockerfiles.BASE_STEPS,
        "benchmark.toml": tomli_w.dumps({"name": base.BENCHMARK_NAME}),
    }
    for file, text in shared.items():
        if not (out / file).exists():
            write_atomically(out / file, text)
        elif (out / file).read_bytes() != text.encode():  # say, with a digest or a blob URL added
            progress(f"Kept your {out / file}")
    return out / name
