"""How a run is doing, by what SForge has written. Its exit status is 0 after most failures too."""

import os
import time
from dataclasses import dataclass
from pathlib import Path

from ecg_edgebench.analysis import runs
from ecg_edgebench.errors import CannotDo
from ecg_edgebench.files import read_json
from ecg_edgebench.harness.running.agents import KEY_VARIABLE
from ecg_edgebench.results.launch import LaunchedRun
from ecg_edgebench.schema import Stored, parse
from ecg_edgebench.task.model import Task

AT_WORK_SECONDS = 300  # an agent that never lasts this long, and submits nothing, only crashes
SHOWN_CHARACTERS = 1500


class _Summary(Stored):
    """What we read of SForge's `final_result.json`."""

    runtime_seconds: float
    timed_out: bool  # also after Ctrl-C


def _end_of(file: Path, size: int) -> str:
    if not file.is_file():
        return ""
    with file.open("rb") as stream:
        stream.seek(max(0, file.stat().st_size - size))
        return stream.read().decode(errors="replace")


def _without_key(text: str) -> str:
    key = os.environ.get(KEY_VARIABLE, "").strip()
    return text.replace(key, "<the key>") if key else text


def tail(file: Path, size: int = SHOWN_CHARACTERS) -> str:
    """To be shown. The key goes before the text is cut, or half of it could stay."""
    return _without_key(_end_of(file, 1 << 16))[-size:].strip()


@dataclass(eq=False)
class Watched:
    task: Task
    folder: Path
    last_words: str | None = None  # of its `sforge run`, once that has ended

    @property
    def run_id(self) -> str:
        return self.folder.parent.name

    @property
    def is_over(self) -> bool:
        return any(sign is not None for sign in (self.last_words, self._summary(), self._error()))

    @property
    def stage(self) -> object:
        """It changes when there is news, and is quicker to get than the state."""
        graded = sum(1 for _ in self.folder.glob("submissions/*/report.json"))
        return (self.folder / "started_at").exists(), graded, self.restarts, self.is_over

    @property
    def restarts(self) -> int:
        return self._log().count(" - Resuming agent (")

    @property
    def last_output(self) -> str:
        return f"The agent's last output:\n{tail(self.folder / 'agent_output.txt')}"

    def _log(self) -> str:
        return _end_of(self.folder / "run_agent.log", 1 << 20)

    def _summary(self) -> _Summary | None:
        file = self.folder / "final_result.json"
        try:
            return parse(_Summary, read_json(file), file)
        except CannotDo:  # it is not written yet
            return None

    def _error(self) -> str | None:
        """For an install command that failed, it has the command and its output."""
        _, found, error = self._log().partition(" - ERROR - Error: ")
        first, _, rest = error.partition("\nTraceback (most recent call last)")[0].partition("\n")
        return f"{_without_key(first)}\n{_without_key(rest)[-SHOWN_CHARACTERS:]}".strip() if found else None

    def state(self) -> LaunchedRun:
        run, summary, problem = runs.read_run(self.task, self.folder), self._summary(), self._error()
        started, seconds = (self.folder / "started_at").exists(), 0.0
        if not started:
            problem = problem or self.last_words or "It was stopped before the agent started."
        else:
            seconds = summary.runtime_seconds if summary else time.time() - run.started_at
            if self.restarts or (summary and not summary.timed_out):
                submitted = any(each.own for each in run.rounds)
                started = submitted or seconds / (self.restarts + 1) >= AT_WORK_SECONDS
                if not started or (summary and not summary.timed_out):
                    problem = problem or (
                        f"The agent's program ended by itself, and was restarted {self.restarts} times in "
                        f"{seconds:.0f} s. {self.last_output}"
                    )
        return LaunchedRun(
            task=self.task.id,
            run_id=self.run_id,
            started=started,
            seconds=round(seconds, 1),
            submissions=len(run.rounds),
            feedback=run.best_score(),
            problem=problem,
        )
