"""One task's board, from its scored runs."""

import itertools
import statistics
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from ecg_edgebench.analysis.gains import Sample
from ecg_edgebench.analysis.leaderboard.finals import Finals, require_valid
from ecg_edgebench.analysis.leaderboard.grouping import TaskRuns
from ecg_edgebench.analysis.leaderboard.ranks import Ranking
from ecg_edgebench.analysis.leaderboard.rules import Rules
from ecg_edgebench.analysis.leaderboard.run_rows import Candidate, ScoredRun, score_run
from ecg_edgebench.analysis.runs import AgentRun, Contestant, verdict
from ecg_edgebench.judging.batch import Jobs
from ecg_edgebench.judging.judge import Judge
from ecg_edgebench.judging.submissions import require_solution
from ecg_edgebench.results import Scale
from ecg_edgebench.results.board import (
    Anchor,
    Difference,
    ModelRow,
    Named,
    Point,
    RankedBy,
    RunPoint,
    RunRow,
    TaskBoard,
)


@dataclass(frozen=True)
class Ranked:
    study: TaskRuns
    board: TaskBoard
    runs: list[AgentRun]  # in the order of the board's
    samples: dict[Contestant, list[Sample]]  # of the counted runs


def mean_of(scores: Iterable[float | None], scale: Scale) -> float | None:
    given = [score for score in scores if score is not None]
    return scale.rounded(statistics.fmean(given)) if given else None


def range_of(scores: Iterable[float | None]) -> list[float] | None:
    given = [score for score in scores if score is not None]
    return [min(given), max(given)] if given else None


def ranked_by(ranking: Ranking[Contestant]) -> RankedBy:
    return "runs_and_patients" if ranking.knows_spread else "patients"


def differences(ranking: Ranking[Contestant]) -> list[Difference]:
    """None while the spread between runs is unknown, since an interval without it would claim too much."""
    return [
        Difference(
            better=Named(**better._asdict()),
            worse=Named(**worse._asdict()),
            gain=ranking.gain(better, worse),
            interval=ranking.gain_interval(better, worse),
            more_runs=ranking.more_runs(better, worse),
            cohort_can_separate=ranking.cohort_can_separate(better, worse),
        )
        for better, worse in itertools.combinations(ranking.best_first, 2)
        if ranking.knows_spread
    ]


def _point(points: Sequence[RunPoint], scale: Scale) -> Point:
    feedback, final = [point.feedback for point in points], [point.final for point in points]
    return Point(
        hours=points[0].hours,
        feedback=mean_of(feedback, scale),
        final=mean_of(final, scale),
        feedback_range=range_of(feedback),
        final_range=range_of(final),
    )


def mean_dollars(costs: Sequence[float | None]) -> float | None:
    """None if any is unknown, since the others would pass for all."""
    known = [cost for cost in costs if cost is not None]
    return round(statistics.fmean(known), 6) if known and len(known) == len(costs) else None


def _means(scores: list[dict[str, float]], scale: Scale) -> dict[str, float]:
    names = dict.fromkeys(name for own in scores for name in own)
    return {
        name: scale.rounded(statistics.fmean(own[name] for own in scores if name in own)) for name in names
    }


def _model_row(key: Contestant, rows: list[RunRow], ranking: Ranking[Contestant], rank: int) -> ModelRow:
    scale, finals = ranking.scale, [row.final for row in rows if row.final is not None]
    return ModelRow(
        **key._asdict(),
        runs=len(rows),
        feedback=mean_of((row.feedback for row in rows), scale),
        final=ranking.mean(key),
        deviation=scale.rounded(statistics.stdev(finals)) if len(finals) > 1 else None,
        interval=ranking.interval(key),
        rank=rank,
        groups=_means([row.groups for row in rows], scale),
        classes=_means([row.classes for row in rows], scale),
        dollars=mean_dollars([row.dollars for row in rows]),
        metered=all(row.metered for row in rows),
        lost_seconds=round(statistics.fmean(row.lost_seconds for row in rows), 1),
        flags=sorted({flag.id for row in rows for flag in row.flags}),
        curve=[_point(points, scale) for points in zip(*(row.curve for row in rows), strict=True)],
    )


def _lacks_a_run(scored: list[ScoredRun]) -> bool:
    """A run that was lost is made good by a later one of its model that counts."""
    counted = sorted((each.run for each in scored if each.counted), key=lambda run: run.started_at)
    latest = {run.contestant: run.started_at for run in counted}
    return any(each.lost and latest.get(each.run.contestant, -1) <= each.run.launched_at for each in scored)


def rank_task(study: TaskRuns, judge: Judge, own_judge: Judge, rules: Rules, jobs: Jobs) -> Ranked:
    """`own_judge` need not confine: it gives the starter's feedback score, and nothing else."""
    task, scale = study.task, study.task.scale
    starter = require_valid("starter", own_judge(require_solution(task, "starter"), study.feedback)).result
    in_order = sorted(study.runs, key=lambda run: (run.contestant.order, run.id, run.started_at))
    candidates = [Candidate.of(run, study.settings, rules) for run in in_order]
    entries = (entry for candidate in candidates for entry in candidate.entries(rules))
    finals = Finals(judge, study.feedback, study.final, entries, jobs)
    if rules.with_reference:
        finals.add_reference()
    scored = [score_run(candidate, finals, starter, rules) for candidate in candidates]
    samples, rows = defaultdict(list), defaultdict(list)
    for each in scored:
        if each.counted:
            samples[each.run.contestant].append(each.counted)
            rows[each.run.contestant].append(each.row)
    ranking = Ranking([samples], scale)
    ranks, places = ranking.ranks(), {key: at for at, key in enumerate(ranking.best_first)}
    scored.sort(key=lambda each: places.get(each.run.contestant, len(places)))
    anchors = {
        name: Anchor(
            final=sample.score,
            interval=sample.interval(scale),
            groups=sample.groups,
            classes=sample.classes,
            feedback=starter.score if name == "starter" else None,
        )
        for name, sample in reversed(finals.anchors.items())
    }
    board = TaskBoard(
        **finals.judge_result.identified(),
        task=task.id,
        name=task.name,
        cohort=study.final.name,
        note=study.final.caveat,
        trivial=anchors["trivial"].final,
        starter=anchors["starter"].final,
        reference=anchors["reference"].final if "reference" in anchors else None,
        anchors=anchors,
        ranked_by=ranked_by(ranking),
        settings=study.settings,
        official=verdict.are_official(study.settings, task),
        counting=list(rules.counting),
        incomplete=finals.reference_pending or _lacks_a_run(scored) or any(each.unjudged for each in scored),
        runs=[each.row for each in scored],
        models=[_model_row(key, rows[key], ranking, ranks[key]) for key in ranking.best_first],
        differences=differences(ranking),
    )
    return Ranked(study, board, [each.run for each in scored], dict(samples))
