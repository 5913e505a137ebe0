"""One score across tasks: 0 points for a task's starting point, 100 for its reference, and their mean."""

import importlib.metadata
import statistics
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ecg_edgebench.analysis.gains import Floats, Sample
from ecg_edgebench.analysis.leaderboard.boards import Ranked, differences, mean_dollars, ranked_by
from ecg_edgebench.analysis.leaderboard.ranks import Ranking
from ecg_edgebench.analysis.runs import Contestant
from ecg_edgebench.results import Scale
from ecg_edgebench.results.board import POINTS, Leaderboard, ModelRow, OverallPoint, OverallRow, TaskBoard


@dataclass(frozen=True)
class PointScale:
    """From a task's scores to points, which are not clipped."""

    scale: Scale
    zero: float
    hundred: float

    @classmethod
    def of(cls, board: TaskBoard) -> "PointScale | None":
        """None unless the reference beats the starter and every trivial answer."""
        sign = board.scale.sign
        zero = sign * max(sign * own.final for name, own in board.anchors.items() if name != "reference")
        usable = board.reference is not None and sign * (board.reference - zero) > 0
        return cls(board.scale, zero, board.reference or 0.0) if usable else None

    def _linear(self, scores: ArrayLike) -> Floats:
        least = 10.0 ** -(self.scale.stored_digits + 1)  # a score that is stored as 0 has no logarithm
        return np.log(np.maximum(scores, least)) if self.scale.log else np.asarray(scores, float)

    def points(self, scores: ArrayLike) -> Floats:
        zero, hundred = self._linear([self.zero, self.hundred])
        return np.asarray(100 * (self._linear(scores) - zero) / (hundred - zero))

    def sample(self, sample: Sample) -> Sample:
        return Sample(float(self.points(sample.score)), self.points(sample.resampled))


def _curve(key: Contestant, boards: list[tuple[TaskBoard, PointScale]]) -> list[OverallPoint]:
    own = [
        ([run for run in board.runs if run.counted and run.key == key], to_points)
        for board, to_points in boards
    ]
    curve = []
    for at, moment in enumerate(own[0][0][0].curve):
        tasks = [
            to_points.points([score for run in runs if (score := run.curve[at].final) is not None])
            for runs, to_points in own
        ]
        if all(len(points) for points in tasks):
            mean, low, high = map(POINTS.rounded, np.mean([[p.mean(), p.min(), p.max()] for p in tasks], 0))
            curve.append(OverallPoint(hours=moment.hours, points=mean, points_range=[low, high]))
        else:
            curve.append(OverallPoint(hours=moment.hours, points=None, points_range=None))
    return curve


def _comparable(boards: Mapping[str, TaskBoard]) -> dict[str, PointScale]:
    """The tasks with points whose runs had like settings, so that a pilot of another spoils nothing."""
    alike = defaultdict[object, dict[str, PointScale]](dict)
    for name, board in boards.items():
        if board.models and board.settings and (to_points := PointScale.of(board)):
            of_any_task = board.settings.model_copy(update={"task_version": None, "judge_cpus": 0})
            alike[board.official or of_any_task][name] = to_points

    def claim(tasks: Mapping[str, PointScale]) -> tuple[bool, int]:
        runs = sum(model.runs for name in tasks for model in boards[name].models)
        return all(boards[name].official for name in tasks), runs

    return max(alike.values(), key=claim, default={})


def leaderboard_of(ranked: Mapping[str, Ranked], skipped: list[str]) -> Leaderboard:
    boards = {name: each.board for name, each in ranked.items()}
    plain = Leaderboard(
        made_by=f"ecg-edgebench {importlib.metadata.version('ecg-edgebench')}",
        tasks=boards,
        skipped=skipped,
        incomplete=any(board.incomplete for board in boards.values()),
    )
    scales = _comparable(boards)
    if not scales:
        return plain
    points = {
        name: {key: [to_points.sample(each) for each in own] for key, own in ranked[name].samples.items()}
        for name, to_points in scales.items()
    }
    ranking = Ranking(list(points.values()), POINTS)
    ranks = ranking.ranks()
    own = defaultdict[Contestant, list[ModelRow]](list)
    for model in (model for name in scales for model in boards[name].models):
        own[Contestant(*model.key)].append(model)
    unranked = own.keys() - ranks.keys()
    rows = [
        OverallRow(
            **key._asdict(),
            points=ranking.mean(key) if key in ranks else None,
            interval=ranking.interval(key) if key in ranks else None,
            rank=ranks.get(key),
            tasks={
                name: POINTS.rounded(statistics.fmean(sample.score for sample in runs[key]))
                for name, runs in points.items()
                if key in runs
            },
            runs=sum(model.runs for model in own[key]),
            dollars=mean_dollars([model.dollars for model in own[key]]) if key in ranks else None,
            metered=all(model.metered for model in own[key]),
            flags=sorted({flag for model in own[key] for flag in model.flags}),
            curve=_curve(key, [(boards[name], scales[name]) for name in scales]) if key in ranks else [],
        )
        for key in (*ranking.best_first, *sorted(unranked, key=lambda key: key.order))
    ]
    overall = {
        "overall": rows,
        "overall_tasks": list(scales),
        "overall_ranked_by": ranked_by(ranking),
        "overall_differences": differences(ranking),
    }
    return plain.model_copy(update=overall)
