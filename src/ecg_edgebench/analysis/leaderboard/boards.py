"""One task's board, from its scored runs."""

import itertools
import statistics
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from ecg_edgebench.analysis.gains import Sample
from ecg_edgebench.analysis.leaderboard.finals import Finals, require_valid
from ecg_edgebench.analysis.leaderboard.ranks import Ranking
from ecg_edgebench.analysis.leaderboard.run_rows import Rules, entries_of, score_run
from ecg_edgebench.analysis.leaderboard.study import Heat
from ecg_edgebench.analysis.runs import Contestant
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
    heat: Heat
    board: TaskBoard
    samples: dict[Contestant, list[Sample]]  # of the counted runs
    entries: dict[str, Path]  # the counted ones' files, by digest


def mean_of(scores: Iterable[float | None], scale: Scale) -> float | None:
    given = [score for score in scores if score is not None]
    return scale.rounded(statistics.fmean(given)) if given else None


def range_of(scores: Iterable[float | None]) -> list[float] | None:
    given = [score for score in scores if score is not None]
    return [min(given), max(given)] if given else None


def ranked_by(ranking: Ranking[Contestant]) -> RankedBy:
    return "runs_and_patients" if ranking.knows_spread else "patients"


def differences(ranking: Ranking[Contestant]) -> list[Difference]:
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


def _model_row(key: Contestant, rows: list[RunRow], ranking: Ranking[Contestant], rank: int) -> ModelRow:
    scale, finals = ranking.scale, [row.final for row in rows if row.final is not None]
    groups = {name: [row.groups[name] for row in rows if name in row.groups] for name in rows[0].groups}
    return ModelRow(
        **key._asdict(),
        runs=len(rows),
        feedback=mean_of((row.feedback for row in rows), scale),
        final=ranking.mean(key),
        deviation=scale.rounded(statistics.stdev(finals)) if len(finals) > 1 else None,
        interval=ranking.interval(key),
        rank=rank,
        groups={name: scale.rounded(statistics.fmean(scores)) for name, scores in groups.items()},
        flags=sorted({flag.id for row in rows for flag in row.flags}),
        curve=[_point(points, scale) for points in zip(*(row.curve for row in rows), strict=True)],
    )


def rank_heat(heat: Heat, judge: Judge, own_judge: Judge, rules: Rules, jobs: int) -> Ranked:
    """`own_judge` need not confine: it gives the starter's feedback score, and nothing else."""
    task, scale = heat.task, heat.task.scale
    starter = require_valid("starter", own_judge(require_solution(task, "starter"), heat.feedback)).result
    finals = Finals(judge, heat.final, (entry for run in heat.runs for entry in entries_of(run, rules)), jobs)
    if rules.with_reference:
        finals.add_reference()
    in_order = sorted(heat.runs, key=lambda run: (run.contestant.order, run.id, run.started_at))
    scored = [score_run(run, finals, starter, rules) for run in in_order]
    samples, rows = defaultdict(list), defaultdict(list)
    for run in scored:
        if run.counted:
            samples[run.contestant].append(run.counted)
            rows[run.contestant].append(run.row)
    ranking = Ranking([samples], scale)
    ranks, places = ranking.ranks(), {key: at for at, key in enumerate(ranking.best_first)}
    anchors = {
        name: Anchor(
            final=sample.score,
            interval=sample.interval(scale),
            groups=sample.groups,
            feedback=starter.score if name == "starter" else None,
        )
        for name, sample in reversed(finals.anchors.items())
    }
    board = TaskBoard(
        **finals.judge_result.identified(),
        task=task.id,
        name=task.name,
        cohort=heat.final.name,
        note=heat.final.caveat,
        trivial=anchors["trivial"].final,
        starter=anchors["starter"].final,
        reference=anchors["reference"].final if "reference" in anchors else None,
        anchors=anchors,
        ranked_by=ranked_by(ranking),
        incomplete=finals.reference_pending or any(run.pending for run in scored),
        runs=[run.row for run in sorted(scored, key=lambda run: places.get(run.contestant, len(places)))],
        models=[_model_row(key, rows[key], ranking, ranks[key]) for key in ranking.best_first],
        differences=differences(ranking),
    )
    digests = (run.row.entry_sha256 for run in scored if run.counted)
    return Ranked(
        heat, board, dict(samples), {digest: finals.sources[digest] for digest in digests if digest}
    )
