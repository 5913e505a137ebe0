"""One run of one task, whichever harness made it."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from ecg_edgebench.results import Flag
from ecg_edgebench.results.board import RunSettings
from ecg_edgebench.results.requests import Usage
from ecg_edgebench.task.model import Task

UNKNOWN = "unknown"
# The ids of flags that several modules name.
NOT_STARTED, RUNNING, STOPPED, DAMAGED = "not_started", "running", "stopped", "damaged"
NO_COHORT, INTERNET_ON, PROVIDER_FAILED = "no_cohort", "internet_on", "provider_failed"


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
    judged_in: float | None = None  # seconds, by the harness's clock


@dataclass(frozen=True)
class Cost:
    """What a run took from its provider, and what the provider took from it."""

    usage: Usage | None = None
    tokens: int | None = None  # written, and read other than from a cache
    dollars: float | None = None
    metered: bool = False  # by a gateway or the harness. An agent's own log gives only a lower bound
    lost_seconds: float = 0
    lost_to: str | None = None  # the provider's fault that cost most, with its own words


@dataclass(frozen=True)
class AgentRun:
    task: Task
    folder: Path
    id: str
    contestant: Contestant
    started_at: float  # 0 if that is not known
    rounds: list[Round]  # those that count, in order of submission
    flags: list[Flag]  # what its files show. `verdict` draws the conclusion
    settings: RunSettings
    given_id: str = ""  # the harness's own name for it, which a folder may have lost
    cohort: str | None = None  # that gave its feedback, if its files say so
    seconds: float | None = None
    cost: Cost = Cost()
    breaches: tuple[Flag, ...] = ()  # of the task's rules by its entry, as the feedback judge saw them
    agent_version: str | None = None
    transcript: Path | None = None  # the agent's own log
    command: str | None = None  # that started it, if `run` did
    held_key: bool = True  # whether its agent had the provider's key, and not just a gateway's token
    aliases: frozenset[str] = frozenset()  # the ids of its copies

    @property
    def usage(self) -> Usage | None:
        return self.cost.usage

    @property
    def tokens(self) -> int | None:
        return self.cost.tokens

    @property
    def dollars(self) -> float | None:
        return self.cost.dollars

    @property
    def lost_seconds(self) -> float:
        return self.cost.lost_seconds

    @property
    def started(self) -> bool:
        """Whether its launch reached the agent."""
        return all(flag.id != NOT_STARTED for flag in self.flags)

    @property
    def launched_at(self) -> float:
        """Also of a run that never started."""
        return self.started_at or self.folder.stat().st_mtime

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
