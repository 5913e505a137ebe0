"""A line for each run whenever it has news, so that a log file stays readable."""

import time

from ecg_edgebench.errors import progress
from ecg_edgebench.harness.running.outcome import Watched


def clock(seconds: float) -> str:
    minutes, second = divmod(int(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{second:02}"


def _line(run: Watched) -> str:
    state = run.state()
    if run.is_over:
        news = ["ended" if state.started else "DID NOT START"]
    else:
        news = ["working" if state.seconds else "installing"]
    if state.feedback is not None:
        news.append(f"best feedback {run.task.scale.show(state.feedback, more=1)}")
    if state.submissions:
        news.append(f"{state.submissions} graded")
    if run.restarts:
        news.append(f"restarted {run.restarts} times")
    if run.restarts or (run.is_over and state.problem):
        news.append(f"see {run.folder}")
    return f"  {run.run_id} {run.task.id}  {clock(state.seconds)}  {', '.join(news)}"


class Display:
    def __init__(self, heartbeat_seconds: float) -> None:
        self._heartbeat = heartbeat_seconds
        self._shown: dict[Watched, tuple[object, float]] = {}

    def update(self, watched: list[Watched]) -> None:
        for run in watched:
            stage = run.stage
            before, when = self._shown.get(run, (None, 0.0))
            if stage != before or (not run.is_over and time.monotonic() - when > self._heartbeat):
                progress(_line(run))
                self._shown[run] = stage, time.monotonic()
