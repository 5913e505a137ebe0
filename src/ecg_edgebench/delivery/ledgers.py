"""`provenance/`: where every byte of data comes from, and which file goes into which image."""

from typing import Literal

from ecg_edgebench.files import Json, sha256
from ecg_edgebench.releases import known_releases
from ecg_edgebench.schema import Stored
from ecg_edgebench.task.benchmark import PLATFORM, Platform
from ecg_edgebench.task.bundles import Package
from ecg_edgebench.task.model import PartSpec, Task
from ecg_edgebench.task.spec import PinnedFile, Source

Described = dict[str, PinnedFile]


class ShippedFiles(Stored):
    version: str
    cohort: str
    work: Described
    judge: Described


class FileLedger(Stored):
    format: Literal[1] = 1
    platform: Platform = PLATFORM
    generated: Described
    tasks: dict[str, ShippedFiles]


def _part_entry(part: PartSpec) -> Json:
    if part.pin:
        return {"sources": [*part.sources], **part.pin.model_dump(include={"sha256", "counts", "arrays"})}
    reason = part.unpinned or ("no pin yet" if part.sources else "synthetic")
    return {"sources": [*part.sources], "unpinned": reason}


def _source_entry(task: Task, source: Source) -> Json:
    pinned = {name: file for part in task.parts.values() if part.pin for name, file in part.pin.files.items()}
    prefix = source.path + "/"
    files: Json = {
        n.removeprefix(prefix): pinned[n].model_dump() for n in sorted(pinned) if n.startswith(prefix)
    }
    return {
        **source.model_dump(exclude_unset=True, exclude={"folder"}),
        "version": source.path.split("/")[1],
        "files": files,
    }


def source_ledger(tasks: list[Task]) -> Json:
    return {
        "format": 1,
        "upstream": known_releases().model_dump(exclude={"format"}),
        "tasks": {
            task.id: {
                "sources": {name: _source_entry(task, source) for name, source in task.sources.items()},
                "parts": {name: _part_entry(part) for name, part in task.parts.items()},
            }
            for task in tasks
        },
    }


def describe_files(files: dict[str, str]) -> Described:
    return {
        name: PinnedFile(sha256=sha256(text), size=len(text.encode())) for name, text in sorted(files.items())
    }


def file_ledger(packages: list[Package], generated: dict[str, str]) -> FileLedger:
    tasks = {
        package.task.id: ShippedFiles(
            version=package.task.version,
            cohort=package.cohort.name,
            work=describe_files(package.work.files),
            judge=describe_files(package.judge.files),
        )
        for package in packages
    }
    return FileLedger(platform=packages[0].platform, generated=describe_files(generated), tasks=tasks)
