"""What the maintainer asks of a board."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from ecg_edgebench.analysis.runs import AgentRun

POINTS_OF_A_CURVE = 6


@dataclass(frozen=True)
class Rules:
    hours: Sequence[float] = ()  # by default, those that suit the runs
    exclude: Mapping[str, str] = field(default_factory=dict)  # run ids, each with a reason or none
    counting: Sequence[str] = ()  # flags that do not keep a run from counting
    strict: bool = False
    with_reference: bool = True

    def exclusion(self, run: AgentRun) -> str | None:
        """In a caption's words."""
        if not (reasons := [self.exclude[name] for name in sorted(run.names) if name in self.exclude]):
            return None
        return ": ".join(filter(None, ["excluded by the maintainer", max(reasons)]))


def hours_within(timeout: float) -> list[float]:
    """Evenly spaced. They are rounded up, so that the last one holds the whole run."""
    steps = range(1, POINTS_OF_A_CURVE + 1)
    return sorted({math.ceil(round(timeout * step / POINTS_OF_A_CURVE / 0.36, 6)) / 10_000 for step in steps})
