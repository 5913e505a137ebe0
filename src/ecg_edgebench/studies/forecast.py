"""How far a study is, and about what the rest will take and cost."""

import heapq
import math
from collections.abc import Iterable

from ecg_edgebench.analysis.runs import AgentRun
from ecg_edgebench.results.launch import Progress
from ecg_edgebench.studies import run_state
from ecg_edgebench.studies.capacity import Capacity
from ecg_edgebench.studies.logbook import Standing


def _worked(run: AgentRun) -> float:
    return run_state.state(run).seconds


def _rate(standings: Iterable[Standing]) -> float | None:
    """Dollars for a second in which the provider answered."""
    runs = [run for each in standings for run in (*each.counted, *each.under_way, *each.lost) if run.dollars]
    seconds = sum(_worked(run) - run.lost_seconds for run in runs)
    return math.fsum(run.dollars or 0 for run in runs) / seconds if seconds > 0 else None


def _dollars_a_run(standing: Standing, study: list[Standing]) -> float | None:
    """As the model has spent on this task, or else on the others. Failing both, it is the budget."""
    budget = standing.record.budget
    rate = _rate([standing]) or _rate(each for each in study if each.model == standing.model)
    return min(rate * standing.record.timeout, budget or math.inf) if rate else budget


def _progress(standing: Standing, study: list[Standing]) -> Progress:
    record, each = standing.record, _dollars_a_run(standing, study)
    spent = [run.dollars for run in (*standing.counted, *standing.under_way, *standing.lost) if run.started]
    coming = [0.0] * standing.left + [run.dollars or 0 for run in standing.under_way]
    return Progress(
        task=record.task_id,
        agent=record.agent,
        model=record.model,
        effort=record.effort,
        done=len(standing.counted),
        under_way=len(standing.under_way),
        left=standing.left,
        lost=len(standing.lost),
        dollars=total(spent),
        dollars_left=total(None if each is None else max(0, each - paid) for paid in coming),
    )


def total(dollars: Iterable[float | None]) -> float | None:
    known = list(dollars)
    return None if None in known else math.fsum(filter(None, known))


def progress(study: list[Standing]) -> list[Progress]:
    return [_progress(standing, study) for standing in study]


def at_once(study: list[Standing], room: Capacity) -> int:
    coming = [each.record for each in study for _ in range(each.left + len(each.under_way))]
    return max((count for count in range(1, len(coming) + 1) if room.holds(coming[:count])), default=1)


def seconds_left(study: list[Standing], room: Capacity) -> float:
    """If each run takes its whole time, and none is lost."""
    ends = [max(0, each.record.timeout - _worked(run)) for each in study for run in each.under_way]
    ends += [0.0] * (at_once(study, room) - len(ends))
    heapq.heapify(ends)
    for standing in study:
        for _ in range(standing.left):
            heapq.heapreplace(ends, ends[0] + standing.record.timeout)
    return max(ends)
