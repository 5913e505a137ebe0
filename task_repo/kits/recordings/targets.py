"""What a task asks for, from the `protocol` of its `task.yaml`."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from kits.recordings.keys import Protocol
from runtime.faults import Fault


@dataclass(frozen=True)
class Targets:
    keys: Protocol
    kind: str
    columns: list[str]
    threshold: float  # an answer from here up says yes, where a metric needs a decision

    @classmethod
    def of(cls, protocol: Mapping[str, Any]) -> "Targets":
        try:
            keys = Protocol.of(protocol)
        except (ValueError, TypeError) as error:
            raise Fault(f"task.yaml: {error}") from error
        return cls(keys, keys.kind, [*map(str, keys.targets)], keys.threshold)

    @property
    def shape(self) -> tuple[int, ...]:
        """Of one recording's target, and of its answer."""
        return (len(self.columns),) if self.kind == "multi_label" else ()
