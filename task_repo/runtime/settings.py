"""`task.json`: the part of `task.yaml` that this image may know."""

import importlib
import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from runtime.faults import Fault
from runtime.parts import Part
from runtime.scores.scale import Scale
from runtime.subjects import distinct_subjects, short_names

ROOT = Path(__file__).resolve().parent.parent
FORMAT = 1


@dataclass(frozen=True)
class Limits:
    seconds: float
    memory_mib: int
    processes: int
    cpus: int
    submission_kib: int
    submission_files: int
    source_only: bool


@dataclass(frozen=True)
class Cohort:
    """The split that is being judged: its `name`, `options` and `limits` from `task.yaml`, and its parts."""

    name: str
    options: dict[str, Any]
    limits: Limits
    folders: dict[str, Path]
    records: dict[str, list[dict[str, str]]] = field(default_factory=dict)

    def subjects(self, role: str) -> dict[str, str]:
        """The subject of each record that `task.yaml` lists for the part in a role."""
        records = self.records.get(role, [])
        return dict(zip((record["name"] for record in records), distinct_subjects(records), strict=True))

    def stored_subjects(self, role: str) -> dict[str, str]:
        """The same by `Build.short_name`, which has no folders and tells two sources' records apart."""
        records = self.records.get(role, [])
        return dict(zip(short_names(records), distinct_subjects(records), strict=True))

    def part(self, role: str) -> Part:
        """The part in a role: `public`, `train` (the public one unless stated), `hidden`, `extra`, or in
        the agent's workspace `workspace`."""
        if role not in self.folders:
            raise Fault(
                f"task.yaml: cohorts.{self.name}.{role}: missing, but the evaluator reads it. Add it."
            )
        return Part(self.folders[role])


@dataclass(frozen=True)
class Settings:
    task: str
    adapter: str
    protocol: dict[str, Any]
    sources: dict[str, dict[str, Any]]
    parts: dict[str, dict[str, Any]]
    split: dict[str, Any]

    @property
    def scale(self) -> Scale:
        return Scale(**self.split.get("scale", {}))

    @property
    def like_final(self) -> dict[str, Any]:
        """The options under which a local scorer estimates the final score. Empty if it cannot."""
        return dict(self.split.get("like_final", {}))

    def cohort(self, data: Path = ROOT / "data") -> Cohort:
        folders = {role: data / self.parts[part]["folder"] for role, part in self.split["parts"].items()}
        records = {role: self.parts[part]["records"] for role, part in self.split["parts"].items()}
        limits = Limits(**self.split["limits"])
        return Cohort(self.split["name"], self.split["options"], limits, folders, records)


def load_settings() -> Settings:
    stored = json.loads((ROOT / "task.json").read_text(encoding="utf-8"))
    if stored.pop("format") != FORMAT:
        raise Fault("task.json is of another format than this runtime. Generate the task again.")
    return Settings(**stored)


def resolve(reference: str) -> Any:
    """The object that `package.module:name` names."""
    module, _, name = reference.partition(":")
    try:
        return getattr(importlib.import_module(module), name)
    except (ImportError, AttributeError) as error:
        raise Fault(f"Cannot load {reference}: {error}. Check that name in task.yaml.") from error
