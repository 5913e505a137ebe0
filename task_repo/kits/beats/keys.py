"""The keys of `task.yaml` that this kit reads. The host checks a task against this very file."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any, Literal


@dataclass(frozen=True)
class Protocol:
    fs: float
    """Samples a second. Records at another rate are resampled."""
    window: tuple[float, float]
    """The samples before and after a beat that must lie inside the record, such as [90, 162]."""
    classes: dict[str, list[str | int] | str]
    """For each class, its annotation symbols. Every other symbol is no beat."""
    scored: list[str] = field(default_factory=list)
    """The classes whose mean F1 is the score."""
    first_lead: str = ""
    """The lead that comes first, where a record has it."""
    annotator: str = "atr"
    """The extension of the annotations' files."""

    def __post_init__(self) -> None:
        if unknown := [name for name in self.scored if name not in self.classes]:
            raise ValueError(
                f"protocol.scored has {unknown[0]!r}, which protocol.classes lacks. "
                f"Add that class, or score only some of {', '.join(self.classes)}."
            )

    @classmethod
    def of(cls, protocol: Mapping[str, Any]) -> "Protocol":
        return cls(**{key.name: protocol[key.name] for key in fields(cls) if key.name in protocol})


@dataclass(frozen=True)
class PartOptions:
    annotator: str | None = None
    """In place of the protocol's."""


@dataclass(frozen=True)
class CohortOptions:
    scored: list[str] | None = None
    """In place of the protocol's."""
    final_scored: list[str] | None = None
    """The classes over which the local scorer estimates the final score."""
    conditions: bool | Literal["unpredictable"] = False
    """true or unpredictable adds `extra` as noise and takes a lead off, in ways that no worker foresees."""
    change: str | None = None
    """For the audit: the function that alters the hidden records, as package.module:function."""
