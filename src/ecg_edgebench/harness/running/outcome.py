"""How a run is doing, by what SForge has written. Its exit status is 0 after most failures too."""

import time
from dataclasses import dataclass
from pathlib import Path

from ecg_edgebench.analysis import runs
from ecg_edgebench.errors import CannotDo
from ecg_edgebench.files import read_json
from ecg_edgebench.results.launch import LaunchedRun
from ecg_edgebench.schema import Stored, parse
from ecg_edgebench.task.model import Task

AT_WORK_SECONDS = 300  # an agent that never lasts this long, and submits nothing, only crashes
SHOWN_CHARACTERS = 1500


class _Summary(Stored):
    """What we read of SForge's `final_result.json`."""

    runtime_seconds: float
    timed_out: bool  # also after Ctrl-C


def tail(file: Path, size: int = SHOWN_CHARACTERS) -> str:
    if not file.is_file():
        return ""
    with file.open("rb") as stream:
        stream.seek(max(0, file.stat().st_size - size))
        return stream.read().decode(errors="replace").strip()


@dataclass(frozen=True, eq=False)
class Watched:
    task: Task
    folder: Path

    @property
    def run_id(self) -> str:
        return self.folder.parent.name

    @property
    def is_over(self) -> bool:
        return self._summary() is not None or self._error() is not None

    @property
    def restarts(self) -> int:
        return self._log().count(" - Resuming agent (")

    @property
    def last_output(self) -> str:
        return f"The agent's last output:\n{tail(self.folder / 'agent_output.txt')}"

    def _log(self) -> str:
        return tail(self.folder / "run_agent.log", 1 << 20)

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
        return f"{first}\n{rest[-SHOWN_CHARACTERS:]}".strip() if found else None

    def state(self, otherwise: str = "") -> LaunchedRun:
        """`otherwise` is why it did not start, if its own log does not say."""
        run, summary, problem = runs.read_run(self.task, self.folder), self._summary(), self._error()
        started, seconds = (self.folder / "started_at").exists(), 0.0
        if not started:
            problem = problem or otherwise
        else:
            seconds = summary.runtime_seconds if summary else time.time() - run.started_at
            if self.restarts or (summary and not summary.timed_out):
                submitted = any(not each.name.startswith("auto-") for each in run.rounds)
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
            problem=problem or None,
        )
