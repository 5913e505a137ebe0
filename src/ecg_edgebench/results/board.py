"""What `leaderboard` gives and stores."""

from typing import Literal

from ecg_edgebench.results import Flag, Identified, Interval
from ecg_edgebench.schema import Stored


class Point(Stored):
    hours: float
    """Since the run started."""
    feedback: float | None
    """The best feedback score by then, or null if there is none."""
    final: float
    """The final score of the entry by then."""


class RunPoint(Point):
    round: str | None
    """The entry by then."""


class RunRow(Stored):
    run_id: str
    """SForge's name for the run."""
    agent: str
    """From the run's settings."""
    model: str
    """Likewise."""
    round: str | None
    """The entry at the run's end."""
    feedback: float | None
    """SForge's best score."""
    final: float
    """The entry's final score, or the trivial solution's if there is no valid entry."""
    interval: Interval
    """Its 95% interval, from resampling subjects."""
    groups: dict[str, float]
    """Its score in each of the cohort's groups."""
    flags: list[Flag]
    """Whatever was unusual."""
    curve: list[RunPoint]
    """For each of the hours asked for."""


class ModelRow(Stored):
    agent: str
    """The agent's program."""
    model: str
    """The language model."""
    runs: int
    """How many."""
    feedback: float | None
    """The mean over the runs that have one."""
    final: float
    """The mean over all runs."""
    deviation: float | None
    """The standard deviation of the runs' final scores, or null for a single run."""
    interval: Interval
    """The mean's 95% interval, from resampling subjects. It leaves out the spread between runs."""
    rank: int
    """1, plus the number of models that are better beyond the paired interval."""
    flags: list[str]
    """The ids of its runs' flags."""
    curve: list[Point]
    """The means, for each of the hours asked for."""


class TaskBoard(Identified):
    name: str
    """The task's title."""
    cohort: str
    """`final`, or `sealed` for a task without it."""
    note: str | None
    """The cohort's caveat."""
    trivial: float
    """The trivial solution's final score."""
    starter: float
    """The starter's."""
    runs: list[RunRow]
    """In the order of the models."""
    models: list[ModelRow]
    """The best first."""


class Leaderboard(Stored):
    """What `leaderboard --json` prints."""

    format: Literal[1] = 1
    """The version of this format."""
    kind: Literal["leaderboard"] = "leaderboard"
    """Tells the formats apart."""
    tasks: dict[str, TaskBoard]
    """By task id."""
    skipped: list[str] = []
    """The runs that could not be ranked at all, such as those of another benchmark's tasks, each with why."""
