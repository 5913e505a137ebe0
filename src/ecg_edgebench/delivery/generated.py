"""The delivery that a task repo gives: its files, and how a folder differs from them."""

from pathlib import Path

from ecg_edgebench import paths
from ecg_edgebench.delivery import ledgers, sforge1
from ecg_edgebench.errors import CannotDo, suggestion
from ecg_edgebench.files import to_json, write_together
from ecg_edgebench.schema import read_stored
from ecg_edgebench.task.benchmark import PLATFORM, Platform
from ecg_edgebench.task.bundles import package
from ecg_edgebench.task.model import Task
from ecg_edgebench.task.roles import OFFICIAL


def choose_cohorts(tasks: list[Task], name: str) -> dict[str, str]:
    """The named cohort for each task that has it, and the official one for the rest."""
    offered = {cohort for task in tasks for cohort in task.cohorts}
    if name.lower() not in offered:
        raise CannotDo(f"No task has a cohort {name!r}. {suggestion(name, offered)}")
    return {task.id: name.lower() if name.lower() in task.cohorts else OFFICIAL for task in tasks}


def delivered_cohorts(folder: Path) -> dict[str, str]:
    """The cohort that each task was generated with, if the ledger still says."""
    try:
        ledger = read_stored(ledgers.FileLedger, folder / paths.FILE_LEDGER)
    except CannotDo:
        return {}
    return {task: entry.cohort for task, entry in ledger.tasks.items()}


def delivered_platform(folder: Path) -> Platform:
    try:
        return read_stored(ledgers.FileLedger, folder / paths.FILE_LEDGER).platform
    except CannotDo:
        return PLATFORM


def render(tasks: list[Task], cohorts: dict[str, str], platform: Platform = PLATFORM) -> dict[str, str]:
    packages = [package(task, cohorts.get(task.id, OFFICIAL), platform) for task in tasks]
    files = {
        paths.BENCHMARK: sforge1.benchmark_text(tasks[0].repo, platform),
        paths.EXPERIMENT: sforge1.experiment_text(packages),
        **{paths.task_json(each.task.id): sforge1.task_text(each) for each in packages},
        paths.SOURCE_LEDGER: to_json(ledgers.source_ledger(tasks)),
    }
    return files | {paths.FILE_LEDGER: to_json(ledgers.file_ledger(packages, files).as_json())}


def strays(folder: Path, names: list[str]) -> list[str]:
    """SForge loads every JSON file in its folder as a task, and a module there would shadow SForge."""
    found = (path for path in (folder / paths.SFORGE_FOLDER).glob("*") if path.suffix in (".json", ".py"))
    unknown = {path.relative_to(folder).as_posix() for path in found} - set(names)
    return [f"{name} belongs to no task; remove it" for name in sorted(unknown)]


def drift(folder: Path, files: dict[str, str]) -> list[str]:
    problems = []
    for name, text in files.items():
        if not (folder / name).is_file():
            problems.append(f"{name} is missing")
        elif (folder / name).read_bytes() != text.encode():
            problems.append(f"{name} differs from what the sources give")
    return problems


def write(folder: Path, files: dict[str, str]) -> None:
    write_together({folder / name: text for name, text in files.items()})
