"""`provenance/`: where every byte of data comes from, and which file goes into which image."""

from typing import Any

from ecg_edgebench.bundle import Package
from ecg_edgebench.files import sha256
from ecg_edgebench.harness.releases import known_releases
from ecg_edgebench.manifest import Part, Task


def _part_entry(part: Part) -> dict[str, Any]:
    if part.pin:
        return {"sources": part.sources, **{key: part.pin[key] for key in ("sha256", "counts", "arrays")}}
    return {
        "sources": part.sources,
        "unpinned": part.unpinned or ("no pin yet" if part.sources else "synthetic"),
    }


def _source_entry(task: Task, source: dict[str, Any]) -> dict[str, Any]:
    pinned = {
        name: file for part in task.parts.values() if part.pin for name, file in part.pin["files"].items()
    }
    prefix = source["path"] + "/"
    files = {name.removeprefix(prefix): pinned[name] for name in sorted(pinned) if name.startswith(prefix)}
    return {**source, "version": source["path"].split("/")[1], "files": files}


def source_ledger(tasks: list[Task]) -> dict[str, Any]:
    return {
        "format": 1,
        "upstream": known_releases(),
        "tasks": {
            task.id: {
                "sources": {name: _source_entry(task, source) for name, source in task.sources.items()},
                "parts": {name: _part_entry(part) for name, part in task.parts.items()},
            }
            for task in tasks
        },
    }


def describe_files(files: dict[str, str]) -> dict[str, Any]:
    return {
        name: {"sha256": sha256(text), "size": len(text.encode())} for name, text in sorted(files.items())
    }


def file_ledger(packages: list[Package], generated: dict[str, str]) -> dict[str, Any]:
    return {
        "format": 1,
        "generated": describe_files(generated),
        "tasks": {
            package.task.id: {
                "version": package.task.version,
                "cohort": package.cohort.name,
                "work": describe_files(package.work.files),
                "judge": describe_files(package.judge.files),
            }
            for package in packages
        },
    }
