"""A task once it has been read and checked."""

import json
import os
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from ecg_edgebench.errors import CannotDo, suggestion
from ecg_edgebench.files import Json, sha256
from ecg_edgebench.paths import Repo
from ecg_edgebench.results import Published
from ecg_edgebench.schema import read_stored
from ecg_edgebench.shared import scale
from ecg_edgebench.task.roles import FINAL, OFFICIAL, SEALED, Role
from ecg_edgebench.task.spec import CompareSpec, LimitKeys, Pin, PublishedKeys, SameSubject, Source


@dataclass(frozen=True)
class PartSpec:
    """How to build a part. The runtime's `Part` is the built one."""

    name: str
    builder: str
    sources: list[str]
    records: list[dict[str, str]]  # each has `name` and `subject`
    options: Json
    unpinned: str | None
    pin_file: Path
    names_subjects: bool = True  # False for a list of records that has no column of patients

    @property
    def needs_pin(self) -> bool:
        return bool(self.sources) and not self.unpinned

    @property
    def records_sha256(self) -> str:
        return sha256(json.dumps(self.records, sort_keys=True))

    def recipe_sha256(self, protocol: Json) -> str:
        return sha256(json.dumps([self.builder, self.sources, self.records, self.options, protocol]))

    @cached_property
    def pin(self) -> Pin | None:
        return read_stored(Pin, self.pin_file) if self.needs_pin and self.pin_file.exists() else None


@dataclass(frozen=True)
class CohortSpec:
    name: str
    parts: dict[str, PartSpec]  # by role: public, train, hidden, and perhaps extra and workspace
    options: Json
    limits: LimitKeys
    signal: str | None
    note: str | None
    like_final: Json
    role: Role

    def with_seconds(self, seconds: float) -> "CohortSpec":
        """The same cohort under another time limit, which every runner and its harness then follow."""
        return replace(self, limits=self.limits.model_copy(update={"seconds": seconds}))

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
    scale: scale.Scale
    protocol: Json
    sources: dict[str, Source]
    parts: dict[str, PartSpec]
    same_subject: list[SameSubject]
    cohorts: dict[str, CohortSpec]
    solutions: dict[str, Path]
    ladder: list[str]
    published: list[PublishedKeys]
    compare: CompareSpec
    max_submissions: int | None
    code_as_read: dict[str, str] = field(default_factory=dict, compare=False, repr=False)

    @property
    def cwd(self) -> str:
        return f"/home/workspace/{self.id}"

    @property
    def official(self) -> CohortSpec:
        return self.cohorts[OFFICIAL]

    @property
    def final(self) -> CohortSpec | None:
        """The cohort that ranks runs on the official one."""
        return self.final_for(self.official)

    def final_for(self, feedback: CohortSpec) -> CohortSpec | None:
        """The cohort that ranks the runs whose feedback came from this one."""
        return self.cohorts[feedback.role.final] if feedback.role.final else None

    def unseen_for(self, feedback: CohortSpec) -> list[CohortSpec]:
        """Its final and its sealed cohort."""
        return [self.cohorts[name] for name in (feedback.role.sealed, feedback.role.final) if name]

    @property
    def splits(self) -> list[tuple[PartSpec, PartSpec]]:
        """Each pair of parts that must have no person in common."""
        pairs = [
            (cohort.parts[role], cohort.parts["hidden"])
            for cohort in self.cohorts.values()
            for role in ("public", "train", "workspace")
            if role in cohort.parts
        ]
        for feedback in (cohort for name, cohort in self.cohorts.items() if cohort.role.measured_on == name):
            for unseen in self.unseen_for(feedback):
                pairs += [(part, unseen.parts["hidden"]) for part in feedback.parts.values()]
        return list({(one.name, other.name): (one, other) for one, other in pairs}.values())

    def is_known_flaw(self, one: str, other: str) -> bool:
        """Whether two records, each as <source>/<record>, may lie on both sides of a split."""
        flaws = (set(group.records) for group in self.same_subject if group.known_flaw)
        return one != other and any({one, other} <= flaw for flaw in flaws)

    @property
    def own_folders(self) -> dict[str, Path]:
        """Where the sources that are folders lie, by their <dataset>/<version>."""
        written = {source.path: source.folder for source in self.sources.values() if source.folder}
        return {
            path: (self.folder / os.path.expanduser(os.path.expandvars(folder))).resolve()
            for path, folder in written.items()
        }

    def datasets(self, parts: list[PartSpec]) -> dict[str, Path | None]:
        """The <dataset>/<version> that these parts are built from, each with its folder if it is one."""
        paths = sorted({self.sources[name].path for part in parts for name in part.sources})
        return {path: self.own_folders.get(path) for path in paths}

    def published_for(self, cohort: CohortSpec) -> list[Published]:
        """Synthetic scores stand beside none."""
        return [] if cohort.synthetic else [Published(**figure.model_dump()) for figure in self.published]

    def cohort(self, name: str) -> CohortSpec:
        by_role = {FINAL: self.official.role.final, SEALED: self.official.role.sealed}
        if found := self.cohorts.get(name.lower()) or self.cohorts.get(by_role.get(name.lower()) or ""):
            return found
        if name.lower() in by_role:
            raise CannotDo(f"{self.id} has no cohort of patients who gave no feedback. Add `{name}` to it.")
        raise CannotDo(f"{self.id} has no cohort {name!r}. {suggestion(name, self.cohorts)}")
