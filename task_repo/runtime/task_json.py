"""`task.json`: the part of `task.yaml` that an image may know. The host writes it from this very file."""

from dataclasses import asdict, dataclass, field
from typing import Any, Self

from .faults import Fault
from .scores.scale import Scale

FORMAT = 2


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
class PinnedFile:
    sha256: str
    size: int


@dataclass(frozen=True)
class Pin:
    sha256: str
    files: dict[str, PinnedFile]  # by their names in a mirror


@dataclass(frozen=True)
class PartSettings:
    folder: str
    builder: str
    sources: list[str] = field(default_factory=list)
    records: list[dict[str, str]] = field(default_factory=list)
    options: dict[str, Any] = field(default_factory=dict)
    pin: Pin | None = None
    aliased: bool = False  # it stores its subjects by aliases
    being_pinned: bool = False


@dataclass(frozen=True)
class SourceSettings:
    path: str
    url: str | None = None  # None for a folder of the author's own
    urls: dict[str, str] = field(default_factory=dict)
    fallback: str | None = None

    @property
    def is_own(self) -> bool:
        return self.url is None


@dataclass(frozen=True)
class TaskJson:
    task: str
    adapter: str
    protocol: dict[str, Any]
    scale: Scale
    cohort_name: str
    roles: dict[str, str]  # the part in each
    options: dict[str, Any]
    limits: Limits
    sources: dict[str, SourceSettings]
    parts: dict[str, PartSettings]
    worker_packages: list[str]
    private_folders: list[str]  # of those packages, which no worker gets
    # For the agent's side: the options under which a local scorer estimates the final score, if it can.
    like_final: dict[str, Any] = field(default_factory=dict)
    # For the judge's side:
    identity: dict[str, str] = field(default_factory=dict)
    closed: list[str] = field(default_factory=list)  # paths that no worker may read
    must_read: list[str] = field(default_factory=list)  # roles that the evaluator may not ignore

    def as_json(self) -> dict[str, Any]:
        return {"format": FORMAT, **asdict(self)}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        if stored.pop("format") != FORMAT:
            raise Fault("task.json is of another format than this runtime. Generate the task again.")
        nested: dict[str, Any] = {
            "scale": Scale(**stored["scale"]),
            "limits": Limits(**stored["limits"]),
            "sources": {name: SourceSettings(**source) for name, source in stored["sources"].items()},
            "parts": {name: _part(**part) for name, part in stored["parts"].items()},
        }
        return cls(**stored | nested)


def _part(pin: dict[str, Any] | None, **fields: Any) -> PartSettings:
    if pin is None:
        return PartSettings(**fields)
    files = {name: PinnedFile(**file) for name, file in pin["files"].items()}
    return PartSettings(**fields, pin=Pin(pin["sha256"], files))
