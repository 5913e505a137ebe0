"""What `audit TASK` gives."""

from typing import Literal

from ecg_edgebench.results import Flag, Gain, Identified, Interval
from ecg_edgebench.schema import Stored


class Finding(Flag):
    unsound: bool = False
    """Whether it makes the task not worth running."""


class AuditedSolution(Stored):
    """Its scores are null where it is invalid, or was not judged."""

    name: str
    local: float | None = None
    """From the agent's `score.py`."""
    local_final: float | None = None
    """That tool's estimate of the final score, if it gives one."""
    feedback: float | None = None
    final: float | None = None
    interval: Interval | None = None
    """Of the final score."""
    seconds: float | None = None
    """How long its judging on the final cohort took."""
    time_share: float | None = None
    """The largest share of a time limit that it took, on feedback or on the final cohort."""
    memory_share: float | None = None
    """The same for memory."""
    size_share: float
    """Its share of the size that a submission may have."""


class Need(Stored):
    gain: float
    patients: int
    """That a final cohort like this one would need to show that gain."""


class TaskAudit(Identified):
    format: Literal[1] = 1
    kind: Literal["task_audit"] = "task_audit"
    task: str
    sound: bool
    findings: list[Finding]
    solutions: list[AuditedSolution]
    room: Gain | None = None
    """The reference against the best trivial answer, on the final cohort."""
    patients: int | None = None
    """In the final cohort."""
    resolves: float | None = None
    """The smallest gain that the final cohort shows four times in five."""
    needs: list[Need] = []
    """For smaller gains."""
    local_leads: bool | None = None
    """Whether the local score never prefers the clearly worse of two solutions. Null if no pair tells."""
