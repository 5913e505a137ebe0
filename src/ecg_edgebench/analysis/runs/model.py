"""One run of one task, whichever harness made it."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from ecg_edgebench.results import Flag
from ecg_edgebench.task.model import Task

UNKNOWN = "unknown"
NOT_STARTED, NO_COHORT = "not_started", "no_cohort"  # ids of flags


class Contestant(NamedTuple):
    """What a leaderboard calls a model."""

    agent: str
    model: str
    effort: str | None = None

    @property
    def order(self) -> tuple[str, str, str]:
        return self.agent, self.model, self.effort or ""


@dataclass(frozen=True)
class Round:
    name: str
    files: Path  # the archive or folder that was submitted
    score: float | None  # None when invalid or not graded
    submitted_at: float
    own: bool = True  # and not a timed evaluation
    marked: bool = False  # by the agent, as its entry
    judge_fault: bool = False
    output: Path | None = None  # what its judge printed


@dataclass(frozen=True)
class AgentRun:
    task: Task
    folder: Path
    id: str
    contestant: Contestant
    started_at: float  # 0 if that is not known
    rounds: list[Round]  # those that count, in order of submission
    flags: list[Flag]
    given_id: str = ""  # the harness's own name for it, which a folder may have lost
    cohort: str | None = None  # that gave its feedback, if its files say so
    seconds: float | None = None
    tokens: int | None = None
    aliases: frozenset[str] = frozenset()  # the ids of its copies

    @property
    def started(self) -> bool:
        """Whether its launch reached the agent."""
        return all(flag.id != NOT_STARTED for flag in self.flags)

    @property
    def names(self) -> set[str]:
        return {self.id, self.given_id or self.id, *self.aliases}

    def seconds_until(self, entry: Round) -> float:
        return entry.submitted_at - self.started_at

    def _until(self, hours: float) -> list[Round]:
        return [entry for entry in self.rounds if self.seconds_until(entry) <= 3600 * hours]

    def bests(self, hours: float = math.inf) -> list[Round]:
        """Each round that SForge would have selected when it came: the first of equals wins."""
        bests, best = [], -math.inf
        for entry in self._until(hours):
            if entry.score is not None and self.task.scale.sign * entry.score > best:
                bests.append(entry)
                best = self.task.scale.sign * entry.score
        return bests

    def best_score(self, hours: float = math.inf) -> float | None:
        return bests[-1].score if (bests := self.bests(hours)) else None

    def entry(self, hours: float = math.inf) -> Round | None:
        """The agent's own last valid submission with the mark, or else SForge's choice.

        Failing both, it is the last one on which the feedback judge itself failed, as that may be valid.
        """
        rounds = self._until(hours)
        marked = [entry for entry in rounds if entry.marked]
        chosen = marked or self.bests(hours) or [entry for entry in rounds if entry.judge_fault]
        return chosen[-1] if chosen else None
