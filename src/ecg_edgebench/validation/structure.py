"""Checks of the delivered files against their schemas, sources and ledgers."""

import posixpath
import subprocess
from collections.abc import Iterator
from pathlib import Path

from ecg_edgebench import paths
from ecg_edgebench.delivery import generated, ledgers
from ecg_edgebench.delivery.sforge1 import read_heredoc
from ecg_edgebench.delivery.sforge1_files import BenchmarkFile
from ecg_edgebench.files import read_versioned, sha256, temporary_folder
from ecg_edgebench.schema import parse
from ecg_edgebench.task import bundles, identity
from ecg_edgebench.task.model import Task
from ecg_edgebench.task.safe_yaml import read_yaml
from ecg_edgebench.task.spec import PinnedFile
from ecg_edgebench.validation.context import ROLES, Context, Failed, refuse

GENERATE = "Run `ecg-edgebench generate`."


def _differences(recorded: object, actual: object, place: str) -> Iterator[str]:
    if isinstance(recorded, dict) and isinstance(actual, dict):
        for key in sorted(recorded.keys() | actual.keys()):
            yield from _differences(recorded.get(key), actual.get(key), f"{place} {key}")
    elif recorded != actual:
        yield f"{place}: recorded {recorded!s:.100}, but it is {actual!s:.100}"


def schema(context: Context) -> str:
    benchmark = parse(BenchmarkFile, read_yaml(context.folder / paths.BENCHMARK), paths.BENCHMARK)
    problems = generated.strays(context.folder, [paths.task_json(task.id) for task in context.tasks])
    for task in context.tasks:
        name, document = paths.task_json(task.id), context.document(task)
        if document.task_id != task.id or document.base_image not in benchmark.base_images:
            problems.append(f"{name}: task_id must be the file's name, and base_image one of the benchmark's")
        if document.judge.eval_timeout <= context.cohort(task).limits.seconds:
            problems.append(f"{name}: eval_timeout must be longer than the submission's time limit")
    refuse(problems, GENERATE)
    return "The benchmark and each task fit strict schemas, and sforge/ holds no stray task."


def drift(context: Context) -> str:
    files = generated.render(context.tasks, context.cohorts, generated.delivered_platform(context.folder))
    refuse(generated.drift(context.folder, files), GENERATE)
    return f"All {len(files)} generated files equal what the sources give."


def source_ledger(context: Context) -> str:
    recorded = read_versioned(context.folder / paths.SOURCE_LEDGER)
    problems = list(_differences(recorded, ledgers.source_ledger(context.tasks), paths.SOURCE_LEDGER))
    pinned = 0
    for task in context.tasks:
        for part in task.parts.values():
            if part.needs_pin and (not part.pin or part.pin.records_sha256 != part.records_sha256):
                problems.append(f"{task.id}: pins/{part.name}.json is missing or of other records")
            elif identity.pin_is_unconfirmed(task, part):
                problems.append(
                    f"{task.id}: the builder of {part.name}, or what it is told, was edited after pinning"
                )
            pinned += bool(part.pin)
        settings = context.shipped_files(task, "judge").get("task.json", "")
        for part in bundles.parts_in(context.cohort(task), bundles.JUDGE_ROLES):
            hashes = [part.pin.sha256, *(f.sha256 for f in part.pin.files.values())] if part.pin else []
            if not all(digest in settings for digest in hashes):
                problems.append(f"{task.id}: the judge's commands lack digests of {part.name}")
    refuse(problems, "Find out why. If it is meant, pin the part again (`data --pin`) and generate.")
    return (
        f"The ledger equals the pins of {pinned} parts, and packaged digests stand in the image's commands."
    )


def _recorded(context: Context, task: Task, role: str) -> ledgers.Described:
    if not (entry := context.ledger.tasks.get(task.id)):
        raise Failed(f"{paths.FILE_LEDGER} lacks {task.id}. {GENERATE}")
    return entry.work if role == "work" else entry.judge


def file_ledger(context: Context) -> str:
    problems: list[str] = []
    names = [
        paths.BENCHMARK,
        paths.EXPERIMENT,
        paths.SOURCE_LEDGER,
        *(paths.task_json(t.id) for t in context.tasks),
    ]
    for name in names:
        file = context.folder / name
        actual = (
            PinnedFile(sha256=sha256(file.read_bytes()), size=file.stat().st_size) if file.is_file() else None
        )
        problems += _differences(context.ledger.generated.get(name), actual, name)
    for task in context.tasks:
        for role in ROLES:
            shipped = ledgers.describe_files(context.shipped_files(task, role))
            problems += _differences(_recorded(context, task, role), shipped, f"{task.id} {role}")
    refuse(problems, GENERATE)
    return "Every generated and every shipped file has its recorded size and SHA-256."


def _bash(script: str, *flags: str, cwd: Path | None = None) -> subprocess.CompletedProcess[bytes]:
    return subprocess.run(["bash", *flags], input=script.encode(), capture_output=True, check=False, cwd=cwd)


def shell_round_trip(context: Context) -> str:
    """Only commands that provably do nothing but write one file are run. The rest are only parsed."""
    problems, count = [], 0
    for task in context.tasks:
        for role in ROLES:
            commands = context.commands(task, role)
            parsed = _bash("\n".join(commands) + "\n", "-n")
            if parsed.returncode or parsed.stderr:
                problems.append(f"{task.id} {role}: bash cannot parse the commands")
            with temporary_folder() as scratch:
                for name in context.shipped_files(task, role):
                    (scratch / posixpath.dirname(name)).mkdir(parents=True, exist_ok=True)
                _bash("\n".join(filter(read_heredoc, commands)) + "\n", cwd=scratch)
                for name, entry in _recorded(context, task, role).items():
                    count += 1
                    if (
                        not (scratch / name).is_file()
                        or sha256((scratch / name).read_bytes()) != entry.sha256
                    ):
                        problems.append(f"{task.id} {role}: {name} does not come through bash unchanged")
    refuse(problems, GENERATE)
    return f"All {count} shipped files come through bash byte for byte."
