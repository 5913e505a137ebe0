"""SForge 2.0: a benchmark folder with a shared base, and for each task two Dockerfiles and its blobs."""

from pathlib import Path

import tomli_w

from ecg_edgebench.delivery import dockerfiles, resources
from ecg_edgebench.delivery.blobs import Blob, pack_part
from ecg_edgebench.delivery.rescale import rescale_of
from ecg_edgebench.delivery.sforge1 import SUBMIT_EXCLUDE
from ecg_edgebench.errors import CannotDo, progress
from ecg_edgebench.files import new_folder, read_text, write_atomically, write_tree
from ecg_edgebench.task import benchmark
from ecg_edgebench.task.bundles import Package
from ecg_edgebench.task.instructions import agent_prompt

BASE_FOLDER = f"bases/{benchmark.BASE_NAME}"
HARNESS_FOLDER = "/opt/sforge"  # holds the result, and the submitted archive before its filter
_FROM_BASE = "ARG BASE_IMAGE\nFROM ${BASE_IMAGE}\n"


def _settings(package: Package, blobs: dict[str, str]) -> dict[str, object]:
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
            "base": benchmark.BASE_NAME,
            "platform": package.platform,
            "cwd": task.cwd,
            "internet": False,
            "cpus": resources.cpus(package),
            "memory": benchmark.WORK_MEMORY,
        },
        "submission": {"paths": ["solution"], "exclude": SUBMIT_EXCLUDE},
        "judge": {
            "cmd": package.judge_command("sforge2"),
            "timeout_sec": package.timeout_seconds,
            "internet": False,
            "cpus": resources.cpus(package),
            "memory": resources.judge_memory(package),
        },
        "score": {
            "direction": task.scale.direction,
            "rescale": rescale_of(task.scale).model_dump(),
        },
        "blobs": [{"path": path, "sha256": digest} for path, digest in blobs.items()],
    }


def _notes(package: Package, blobs: dict[str, str]) -> str:
    task, cohort = package.task, package.cohort
    sources = [task.sources[name] for name in sorted({s for p in package.parts for s in p.sources})]
    origins = [
        f"- {', '.join(filter(None, (each.title, each.path, each.url, each.licence)))}" for each in sources
    ]
    issues = [
        *([cohort.caveat] if cohort.caveat else []),
        *(["The hidden labels can be looked up online, so `internet` must stay false."] if sources else []),
        *(
            f"{' and '.join(pair.records)} are one subject. {pair.known_flaw}"
            for pair in task.same_subject
            if sources and pair.known_flaw
        ),
        "Every score hints at the hidden labels, so rank runs by `ecg-edgebench judge --cohort final`.",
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


def _write_task(package: Package, folder: Path, prepared: dict[str, Path]) -> None:
    public = [part.name for part in package.work.parts]
    packed: dict[str, list[Blob]] = {}
    for part in package.parts:  # the judge's build reads the public blobs where the agent's does
        role = "environment" if part.name in public else "judge"
        packed[part.name] = pack_part(part.name, prepared[part.name], folder / role / "blobs")
    for_agent = [blob for name in public for blob in packed[name]]
    for_judge = [blob for part in package.judge.parts for blob in packed[part.name]]
    digests = {
        blob.path.relative_to(folder).as_posix(): blob.sha256 for blobs in packed.values() for blob in blobs
    }
    write_tree(folder / "environment/workspace", package.work.kept)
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


def export(package: Package, out: Path, prepared: dict[str, Path]) -> Path:
    """Add the task to the benchmark in `out`, and give its folder. No file that is there is changed."""
    lock, lock_file = (
        benchmark.locked_requirements(package.task.repo),
        f"{BASE_FOLDER}/{dockerfiles.REQUIREMENTS}",
    )
    if (out / BASE_FOLDER / "Dockerfile").exists() and not (
        (out / lock_file).exists() and read_text(out / lock_file) == lock
    ):
        raise CannotDo(
            f"{out / BASE_FOLDER} holds other libraries than this task's, which could move its scores. "
            "Export into another folder."
        )
    base = out / BASE_FOLDER / "Dockerfile"
    for_arm = base.exists() and benchmark.official_image(benchmark.ARM64) in read_text(base)
    if for_arm and package.platform != benchmark.ARM64:
        raise CannotDo(
            f"{base} is for {benchmark.ARM64}. Give that --platform, or export into another folder."
        )
    name = f"tasks/{package.task.id}"
    with new_folder(out / name) as folder:
        _write_task(package, folder, prepared)
    shared = {
        lock_file: lock,
        f"{BASE_FOLDER}/Dockerfile": dockerfiles.base_steps(package.platform),
        "benchmark.toml": tomli_w.dumps({"name": benchmark.BENCHMARK_NAME}),
    }
    for file, text in shared.items():
        if not (out / file).exists():
            write_atomically(out / file, text)
        elif (out / file).read_bytes() != text.encode():  # say, with a digest or a blob URL added
            progress(f"Kept your {out / file}")
    return out / name
