"""This image's settings, and the cohort that they describe."""

import importlib
import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from runtime.faults import Fault
from runtime.parts import Part
from runtime.subjects import distinct_subjects, short_names
from runtime.task_json import Limits, TaskJson

ROOT = Path(__file__).resolve().parent.parent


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


class Settings(TaskJson):
    def cohort(self, data: Path = ROOT / "data") -> Cohort:
        folders = {role: data / self.parts[part].folder for role, part in self.roles.items()}
        records = {role: self.parts[part].records for role, part in self.roles.items()}
        return Cohort(self.cohort_name, self.options, self.limits, folders, records)


def load_settings() -> Settings:
    return Settings.from_json(json.loads((ROOT / "task.json").read_text(encoding="utf-8")))


def resolve(reference: str) -> Any:
    """The object that `package.module:name` names."""
    module, _, name = reference.partition(":")
    try:
        return getattr(importlib.import_module(module), name)
    except (ImportError, AttributeError) as error:
        raise Fault(
            f"Cannot load {reference}: {error}. Check that name in task.yaml, and what it imports. "
            "After an upgrade, CHANGELOG.md lists the imports that have moved."
        ) from error
