"""What `run` gives."""

from typing import Literal

from ecg_edgebench.results.requests import Usage
from ecg_edgebench.schema import Stored


class LaunchedRun(Stored):
    task: str
    """The task's id."""
    run_id: str
    """SForge's name for the run."""
    model: str | None = None
    """The model that was asked for."""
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
    counted: bool | None = None
    """Whether it was a fair trial, as the leaderboard judges that."""
    usage: Usage | None = None
    """Its tokens."""
    dollars: float | None = None
    """What it cost, or null if no price is known."""
    lost_seconds: float | None = None
    """The time that it lost to its provider."""
    problem: str | None = None
    """Why it does not count, or why its rehearsal failed."""


class Progress(Stored):
    """How far a study is with one model on one task."""

    task: str
    """The task's id."""
    agent: str
    """SForge's name for the agent."""
    model: str
    """The model."""
    effort: str | None
    """Its effort, if one was asked for."""
    done: int
    """Runs in the log folder that have these settings, and count."""
    under_way: int
    """Runs that this call or another is carrying out."""
    left: int
    """Runs that have yet to start."""
    lost: int
    """Runs that ended, and do not count."""
    dollars: float | None
    """What all of those runs have cost so far, or null if that is not known."""
    dollars_left: float | None
    """About what the rest will cost, or null if nothing tells."""


class Launch(Stored):
    """What `run --json` prints."""

    format: Literal[1] = 1
    """The version of this format."""
    kind: Literal["run"] = "run"
    """Tells the formats apart."""
    logs: str
    """SForge's log folder."""
    runs: list[LaunchedRun]
    """Those that this call started."""
    study: list[Progress] = []
    """One for each model and task."""
    seconds_left: float | None = None
    """About how long the runs that are under way and left will take."""
