"""The log folder is all that a study remembers: which runs count, and which are under way."""

import contextlib
import fcntl
import os
import re
import secrets
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from ecg_edgebench.analysis import runs
from ecg_edgebench.analysis.runs import AgentRun, Contestant, run_record, settings, verdict
from ecg_edgebench.analysis.runs.model import INTERNET_ON
from ecg_edgebench.files import new_folder
from ecg_edgebench.harness.plan import Model, Plan
from ecg_edgebench.results.requests import RUN_LOCK, RunRecord
from ecg_edgebench.studies import run_state
from ecg_edgebench.task.bundles import Package


@dataclass(eq=False)
class Standing:
    """Of one model on one task."""

    model: Model
    package: Package
    record: RunRecord  # of its next run
    wanted: int
    counted: list[AgentRun] = field(default_factory=list)
    under_way: list[AgentRun] = field(default_factory=list)
    lost: list[AgentRun] = field(default_factory=list)

    @property
    def left(self) -> int:
        return max(0, self.wanted - len(self.counted) - len(self.under_way))

    @property
    def is_done(self) -> bool:
        return len(self.counted) >= self.wanted

    def is_for(self, run: AgentRun) -> bool:
        record = self.record
        is_alike = run.task.id == record.task_id and run.settings == settings.of_record(record)
        return is_alike and run.contestant == Contestant(record.agent, record.model, record.effort)


class Logbook:
    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._tasks = {package.task.id: package.task for package in plan.packages}
        self._read: dict[Path, AgentRun] = {}
        self._earlier = set(self._folders()) if plan.afresh else set()

    def _folders(self) -> list[Path]:
        return sorted(self._plan.logs.glob("runs/[!.]*/*/"))

    def _run(self, folder: Path) -> AgentRun:
        """It is read again only if it may have ended."""
        known = self._read.get(folder)
        if known is None or (run_state.is_under_way(known) and not run_record.is_held(folder)):
            self._read[folder] = runs.read_run(self._tasks[folder.name], folder)
        return self._read[folder]

    def counts(self, run: AgentRun) -> bool:
        return not verdict.against(run, [INTERNET_ON] if self._plan.internet else [])

    def standings(self) -> list[Standing]:
        """In the order of turns: each model on the first task, and then each on the next."""
        plan = self._plan
        standings = [
            Standing(model, package, plan.record(model, package), plan.repeats)
            for package in plan.packages
            for model in plan.models
        ]
        folders = (each for each in self._folders() if each.name in self._tasks and each not in self._earlier)
        for run in runs.without_copies(list(map(self._run, folders)))[0]:
            for standing in (each for each in standings if each.is_for(run)):
                if run_state.is_under_way(run):
                    standing.under_way.append(run)
                else:
                    (standing.counted if self.counts(run) else standing.lost).append(run)
        return standings

    def at_work(self) -> list[RunRecord]:
        """All that take room, whatever study they belong to."""
        held = filter(run_record.is_held, self._folders())
        return list(filter(None, map(run_record.read, held)))

    def abandoned(self) -> list[Path]:
        """Runs whose command was killed, or whose machine went down."""
        unheld = [folder for folder in self._folders() if not run_record.is_held(folder)]
        return [each for each in unheld if (record := run_record.read(each)) and record.ending is None]

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Around looking at what is missing and claiming it, so that two calls never claim the same."""
        self._plan.logs.mkdir(parents=True, exist_ok=True)
        with (self._plan.logs / ".study.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield

    def claim(self, standing: Standing) -> tuple[Path, int]:
        """A new run's folder, and the descriptor that holds its lock."""
        name = re.sub("[^A-Za-z0-9]+", "-", standing.model.name)[:40]
        number = 1 + len(standing.counted) + len(standing.under_way) + len(standing.lost)
        run_id = f"{name}-{time.strftime('%m%d-%H%M')}-{secrets.token_hex(3)}-{number}"
        home, task_id = self._plan.logs / "runs" / run_id, standing.record.task_id
        with new_folder(home) as unseen:  # so that nobody finds it before it is held
            run_record.write(unseen / task_id, standing.record)
            lock = os.open(unseen / task_id / RUN_LOCK, os.O_CREAT | os.O_RDWR, 0o644)
            fcntl.flock(lock, fcntl.LOCK_EX)
        return home / task_id, lock
