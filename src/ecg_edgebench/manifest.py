"""`task.yaml` and the files that it names, checked and frozen into a `Task`."""

import csv
import io
import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from ecg_edgebench import schema
from ecg_edgebench.errors import CannotDo, suggestion
from ecg_edgebench.files import read_text, read_versioned, sha256
from ecg_edgebench.paths import Repo, child
from ecg_edgebench.safe_yaml import read_yaml

OFFICIAL, SMOKE, SEALED = "official", "smoke", "sealed"
DEFAULT_LIMITS = {
    "seconds": 1500,
    "memory_mib": 6144,
    "processes": 64,
    "cpus": 2,
    "submission_kib": 65536,
    "submission_files": 2000,
    "source_only": False,
}
DEFAULT_MAX_SUBMISSIONS = 20


@dataclass(frozen=True)
class Part:
    name: str
    builder: str
    sources: list[str]
    records: list[dict[str, str]]  # each has `name` and `subject`
    options: dict[str, Any]
    unpinned: str | None
    pin_file: Path

    @property
    def needs_pin(self) -> bool:
        return bool(self.sources) and not self.unpinned

    @property
    def records_sha256(self) -> str:
        return sha256(json.dumps(self.records, sort_keys=True))

    @cached_property
    def pin(self) -> dict[str, Any] | None:
        if not (self.needs_pin and self.pin_file.exists()):
            return None
        pin = read_versioned(self.pin_file)
        schema.require("pin", pin, self.pin_file)
        return pin


@dataclass(frozen=True)
class Cohort:
    name: str
    parts: dict[str, Part]  # by role: public, train, hidden and perhaps extra
    options: dict[str, Any]
    limits: dict[str, Any]
    signal: str | None
    note: str | None

    @property
    def synthetic(self) -> bool:
        return not self.parts["hidden"].sources

    @property
    def caveat(self) -> str | None:
        return "The data is synthetic, so the score means nothing." if self.synthetic else self.note


@dataclass(frozen=True)
class Task:
    repo: Repo
    folder: Path
    id: str
    name: str
    version: str
    description: str
    kits: list[str]
    adapter: str
    protocol: dict[str, Any]
    sources: dict[str, dict[str, Any]]
    parts: dict[str, Part]
    same_subject: list[dict[str, Any]]
    cohorts: dict[str, Cohort]
    ladder: list[str]
    published: list[dict[str, Any]]
    compare: dict[str, Any]
    max_submissions: int

    @property
    def cwd(self) -> str:
        return f"/home/workspace/{self.id}"

    @property
    def solutions(self) -> dict[str, Path]:
        return _solutions(self.folder)

    def datasets(self, cohort: Cohort) -> list[str]:
        """The <dataset>/<version> folders that a cohort is built from."""
        return sorted({self.sources[name]["path"] for part in cohort.parts.values() for name in part.sources})

    def cohort(self, name: str) -> Cohort:
        if name.lower() not in self.cohorts:
            raise CannotDo(f"{self.id} has no cohort {name!r}. {suggestion(name, self.cohorts)}")
        return self.cohorts[name.lower()]


def _solutions(folder: Path) -> dict[str, Path]:
    others = (path for path in sorted(folder.glob("solutions/[!._]*")) if path.name != "shared")
    found = [child(folder, "starter"), child(folder, "reference"), *others]
    return {path.stem.lower(): path for path in found if path.is_dir() or path.suffix == ".py"}


def _read_records(folder: Path, listed: str | list[str | int]) -> list[dict[str, str]]:
    if not isinstance(listed, str):
        return [{"name": str(name), "subject": str(name)} for name in listed]
    path = folder / listed
    lines = [line for line in read_text(path).splitlines() if line.strip(",;\t ")] or [""]
    delimiter = max(",;\t", key=lines[0].count)
    try:
        header, *rows = csv.reader(io.StringIO("\n".join(lines) + "\n"), delimiter=delimiter)
    except csv.Error as error:
        raise CannotDo(f"{path} is not valid CSV: {error}. Check its quotes.") from error
    columns = [name.strip().lower() for name in header]
    if "name" not in columns:
        raise CannotDo(f"{path} has no column `name`. Its first line must name the columns.")
    records = []
    for row in rows:
        cells = (cell.strip() for cell in row)
        record = {column: cell for column, cell in zip(columns, cells, strict=False) if column}
        if len(row) != len(columns) or not record["name"]:
            raise CannotDo(f"{path}: the row {row} needs a name and {len(columns)} cells. Correct it.")
        records.append({**record, "subject": record.get("subject") or record["name"]})
    return records


def load_task(repo: Repo, folder: Path) -> Task:
    file = child(folder, "task.yaml", "task.yml")
    spec = read_yaml(file)
    if isinstance(spec, dict) and isinstance(spec.get("id"), str):
        spec["id"] = spec["id"].lower()
    schema.require("task", spec, file)
    try:
        json.dumps(spec, allow_nan=False)
    except (TypeError, ValueError) as error:
        raise CannotDo(f"{file}: {error}. Use only text, numbers, lists and mappings.") from error
    if spec["id"] != folder.name.lower():
        raise CannotDo(f"{file}: id: {spec['id']!r} is not the folder's name. Rename one to match the other.")

    def known(key: str, name: str, choices: Any) -> str:
        if name not in choices:
            raise CannotDo(f"{file}: {key}: {name!r} is not defined. {suggestion(name, choices)}")
        return name

    sources, parts, cohorts = spec.get("sources", {}), {}, {}
    for name, part in spec["parts"].items():
        parts[name] = Part(
            name=name,
            builder=part["builder"],
            sources=[known(f"parts.{name}.sources", source, sources) for source in part.get("sources", [])],
            records=_read_records(folder, part.get("records", [])),
            options=part.get("options", {}),
            unpinned=part.get("unpinned"),
            pin_file=folder / "pins" / f"{name}.json",
        )
    for name, cohort in spec["cohorts"].items():
        roles = {"train": cohort["public"], **cohort}
        cohorts[name] = Cohort(
            name=name,
            parts={
                role: parts[known(f"cohorts.{name}.{role}", roles[role], parts)]
                for role in ("public", "train", "hidden", "extra")
                if role in roles
            },
            options=cohort.get("options", {}),
            limits=DEFAULT_LIMITS | spec.get("limits", {}) | cohort.get("limits", {}),
            signal=cohort.get("signal"),
            note=cohort.get("note"),
        )
    if any(part.sources for part in cohorts[SMOKE].parts.values()):
        raise CannotDo(f"{file}: cohorts.smoke: it must need no download. Use parts without `sources`.")
    solutions = _solutions(folder)
    for row in spec.get("compare", {}).get("also", []):
        known("compare.also.solution", row["solution"], solutions)
        known("compare.also.cohort", row["cohort"], cohorts)
    ladder = spec.get("ladder", [name for name in ("trivial", "starter", "reference") if name in solutions])
    return Task(
        repo=repo,
        folder=folder,
        id=spec["id"],
        name=spec["name"].strip(),
        version=spec["version"],
        description=spec["description"].strip(),
        kits=[known("kits", kit, repo.kit_names()) for kit in spec.get("kits", [])],
        adapter=spec["adapter"],
        protocol=spec.get("protocol", {}),
        sources=sources,
        parts=parts,
        same_subject=spec.get("same_subject", []),
        cohorts=cohorts,
        ladder=[known("ladder", name, solutions) for name in ladder],
        published=spec.get("published", []),
        compare={"seeds": 1, "columns": {}, "also": []} | spec.get("compare", {}),
        max_submissions=spec.get("max_submissions", DEFAULT_MAX_SUBMISSIONS),
    )


def load_tasks(repo: Repo) -> list[Task]:
    return [load_task(repo, folder) for folder in repo.task_folders()]


def find_task(repo: Repo, prefix: str) -> Task:
    folders, wanted = {folder.name.lower(): folder for folder in repo.task_folders()}, prefix.lower()
    matches = [wanted] if wanted in folders else [name for name in folders if name.startswith(wanted)]
    if len(matches) > 1:
        raise CannotDo(f"{prefix!r} could mean {' or '.join(matches)}. Give more of the name.")
    if not matches:
        raise CannotDo(f"There is no task {prefix!r} in {repo.root}. {suggestion(prefix, folders)}")
    return load_task(repo, folders[matches[0]])
