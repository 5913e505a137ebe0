"""How a run is doing, as `run` tells it."""

import time

from ecg_edgebench.analysis.runs import AgentRun, run_record, verdict
from ecg_edgebench.analysis.runs.model import RUNNING
from ecg_edgebench.results.launch import LaunchedRun


def is_under_way(run: AgentRun) -> bool:
    return any(flag.id == RUNNING for flag in run.flags)


def state(run: AgentRun) -> LaunchedRun:
    record, against = run_record.read(run.folder), verdict.against(run)
    seconds = time.time() - run.started_at if run.started_at and is_under_way(run) else run.seconds or 0
    return LaunchedRun(
        task=run.task.id,
        run_id=run.id,
        model=run.contestant.model,
        started=bool(run.started_at),
        seconds=round(seconds, 1),
        submissions=len(run.rounds),
        feedback=run.best_score(),
        counted=not against,
        usage=run.usage,
        dollars=run.dollars,
        lost_seconds=round(run.lost_seconds, 1),
        problem=(record and record.problem) or (against[0].message if against else None),
    )
