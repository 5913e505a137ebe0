"""What `run` gives."""

from typing import Literal

from ecg_edgebench.schema import Stored


class LaunchedRun(Stored):
    task: str
    """The task's id."""
    run_id: str
    """SForge's name for the run. The tasks of one repeat share it."""
    started: bool
    """Whether the agent was installed and went to work."""
    seconds: float
    """How long it worked."""
    submissions: int
    """How many were graded, timed evaluations among them."""
    feedback: float | None
    """Its best feedback score, or null if it has none."""
    final: float | None = None
    """After a rehearsal, its entry's final score."""
    problem: str | None = None
    """Why it did not start, ended early, or failed its rehearsal."""


class Launch(Stored):
    """What `run --json` prints."""

    format: Literal[1] = 1
    """The version of this format."""
    kind: Literal["run"] = "run"
    """Tells the formats apart."""
    logs: str
    """SForge's log folder."""
    runs: list[LaunchedRun]
    """One for each repeat and task."""
