"""`task.json`: the part of `task.yaml` that this image may know."""

import importlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from runtime.faults import Fault
from runtime.parts import Part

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
    name: str
    options: dict[str, Any]
    limits: Limits
    folders: dict[str, Path]

    def part(self, role: str) -> Part:
        """The part in a role: `public`, `train` (the public one unless stated), `hidden` or `extra`."""
        return Part(self.folders[role])


@dataclass(frozen=True)
class Settings:
    task: str
    adapter: str
    protocol: dict[str, Any]
    sources: dict[str, dict[str, Any]]
    parts: dict[str, dict[str, Any]]
    split: dict[str, Any]

    def cohort(self, data: Path = ROOT / "data") -> Cohort:
        folders = {role: data / self.parts[part]["folder"] for role, part in self.split["parts"].items()}
        return Cohort(self.split["name"], self.split["options"], Limits(**self.split["limits"]), folders)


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
