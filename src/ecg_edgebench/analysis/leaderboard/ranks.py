"""Intervals and ranks that allow for the runs, the patients and the number of models compared.

A difference of two means is uncertain through the patients, which the paired resamples show, and through the
runs. The two variances are added, and the studentized range makes the intervals hold for all pairs at once,
as in Tukey's test. A task's board and the overall one differ only in how many tasks they average.
"""

import functools
import itertools
import math
import statistics
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from ecg_edgebench.analysis import gains
from ecg_edgebench.analysis.gains import Floats, Sample
from ecg_edgebench.results import Scale

CONFIDENCE = 0.95
LIKELY = 0.8  # the chance with which more runs are to show a gap that is real
MAX_MORE_RUNS = 100
_NORMAL = statistics.NormalDist()
_REACH = _NORMAL.inv_cdf((1 + CONFIDENCE) / 2)  # of an interval, in standard errors
_FREEDOMS = (1, 2, 3, 4, 6, 10, 20, 60, math.inf)

Key = TypeVar("Key", bound=Hashable)


@functools.cache
def _studentized_range(models: int, freedom: float) -> float:
    from scipy.stats import studentized_range  # slow to import

    return float(studentized_range.ppf(CONFIDENCE, models, freedom)) / math.sqrt(2)


def critical_value(models: int, freedom: float) -> float:
    """The standard errors within which every pair of so many alike models lies, on 95% of boards."""
    if models <= 2:
        from scipy.special import stdtrit

        return float(stdtrit(freedom, (1 + CONFIDENCE) / 2)) if freedom < math.inf else _REACH
    if freedom == math.inf:
        return _studentized_range(models, freedom)
    # Each value takes scipy long. Between two of them, a line in 1 / freedom lies a little above the curve.
    low, high = next(pair for pair in itertools.pairwise(_FREEDOMS) if freedom < pair[1])
    share = (1 / freedom - 1 / high) / (1 / low - 1 / high)
    return share * _studentized_range(models, low) + (1 - share) * _studentized_range(models, high)


@dataclass(frozen=True)
class _Variances:
    """The variances of one task's share in a figure."""

    patients: tuple[float, float]  # below the figure and above it, since resamples can be lopsided
    runs: float
    freedom: float  # of `runs`


def _reach(shares: Sequence[_Variances], side: int, models: int) -> float:
    """From a mean over tasks to one edge of its interval, with Satterthwaite's degrees of freedom."""
    variance = sum(share.patients[side] + share.runs for share in shares)
    unsure = sum(share.runs**2 / share.freedom for share in shares if share.runs)
    freedom = variance**2 / unsure if unsure else math.inf
    return critical_value(models, freedom) * math.sqrt(variance) / len(shares)


class _TaskRuns(Generic[Key]):
    def __init__(self, runs: Mapping[Key, Sequence[Sample]], scale: Scale) -> None:
        self._scale = scale
        self.means = {key: gains.mean_of(own) for key, own in runs.items()}
        self._counts = {key: len(own) for key, own in runs.items()}
        self._own = {k: statistics.variance(s.score for s in own) for k, own in runs.items() if len(own) > 1}
        self.freedom = sum(count - 1 for count in self._counts.values())
        squares = math.fsum((self._counts[key] - 1) * variance for key, variance in self._own.items())
        self._pooled = squares / self.freedom if self.freedom else 0.0
        self._pairs: dict[tuple[Key, Key], tuple[float, float]] = {}

    def _patients(self, score: float, resampled: Floats) -> tuple[float, float]:
        low, high = gains.interval_of(resampled, self._scale)
        return (max(0, score - low) / _REACH) ** 2, (max(0, high - score) / _REACH) ** 2

    def of_mean(self, key: Key) -> tuple[_Variances, _Variances]:
        """By the board's spread between runs, and by the model's own."""
        mean, count = self.means[key], self._counts[key]
        patients = self._patients(mean.score, mean.resampled)
        pooled = _Variances(patients, self._pooled / count, self.freedom)
        return pooled, _Variances(patients, self._own[key] / count, count - 1) if key in self._own else pooled

    def of_gain(self, one: Key, other: Key, more: float = 0) -> _Variances:
        """With `more` runs of each. A few runs can agree by luck, so the board's spread is the least."""
        if (one, other) not in self._pairs:
            mine, theirs, sign = self.means[one], self.means[other], self._scale.sign
            resampled = gains.resampled_gain(mine, theirs, self._scale)
            self._pairs[one, other] = self._patients(sign * (mine.score - theirs.score), resampled)
        counts = {key: self._counts[key] + more for key in (one, other)}
        own = sum(self._own.get(key, self._pooled) / count for key, count in counts.items())
        pooled = sum(self._pooled / count for count in counts.values())
        return _Variances(self._pairs[one, other], max(own, pooled), self.freedom + 2 * more)


class Ranking(Generic[Key]):
    """Of the models that have a run of every task. The others still tell how far runs spread."""

    def __init__(self, tasks: Sequence[Mapping[Key, Sequence[Sample]]], scale: Scale) -> None:
        self.scale, self._tasks = scale, [_TaskRuns(runs, scale) for runs in tasks]
        whole = (key for key in tasks[0] if all(key in runs for runs in tasks))
        self._means = {key: statistics.fmean(task.means[key].score for task in self._tasks) for key in whole}
        self.best_first = sorted(self._means, key=lambda key: -scale.sign * self.mean(key))

    @property
    def knows_spread(self) -> bool:
        """With one run of every model of a task, nothing is known of how far its runs spread."""
        return all(task.freedom for task in self._tasks)

    def mean(self, key: Key) -> float:
        return self.scale.rounded(self._means[key])

    def interval(self, key: Key) -> list[float]:
        """The wider of the two that the board's spread and the model's own give."""
        ways = list(zip(*(task.of_mean(key) for task in self._tasks), strict=True))
        below, above = (max(_reach(shares, side, 1) for shares in ways) for side in (0, 1))
        edges = [self._means[key] - below, self._means[key] + above]
        return [self.scale.rounded(min(100, max(0, e)) if self.scale.percent else e) for e in edges]

    def gain(self, one: Key, other: Key) -> float:
        return self.scale.rounded(self.scale.sign * (self.mean(one) - self.mean(other)))

    def gain_interval(self, one: Key, other: Key) -> list[float]:
        shares = [task.of_gain(one, other) for task in self._tasks]
        below, above = (_reach(shares, side, len(self._means)) for side in (0, 1))
        return [self.scale.rounded(self.gain(one, other) + reach) for reach in (-below, above)]

    def apart(self, better: Key, worse: Key) -> bool:
        """A lucky run looks like a better model, for as long as the spread between runs is unknown."""
        return self.knows_spread and self.gain_interval(better, worse)[0] > 0

    def ranks(self) -> dict[Key, int]:
        """1, plus the models that are apart from this one, or from any with as good a mean.

        So a wild answer, which widens a model's own intervals, cannot lift it over a better mean.
        """
        ranks: dict[Key, int] = {}
        ahead: set[Key] = set()
        for _, level in itertools.groupby(self.best_first, key=self.mean):
            equals = list(level)
            ahead |= {one for one in ranks if one not in ahead and any(self.apart(one, e) for e in equals)}
            ranks |= dict.fromkeys(equals, 1 + len(ahead))
        return ranks

    def _shown_with(self, better: Key, worse: Key, more: float) -> bool:
        shares = [task.of_gain(better, worse, more) for task in self._tasks]
        luck = _NORMAL.inv_cdf(LIKELY) * math.sqrt(sum(share.runs for share in shares)) / len(shares)
        return self.gain(better, worse) - luck > _reach(shares, 0, len(self._means))

    def cohort_can_separate(self, better: Key, worse: Key) -> bool:
        """Whether their gap would show if the runs left no doubt."""
        return self._shown_with(better, worse, math.inf)

    def more_runs(self, better: Key, worse: Key) -> int | None:
        """For each of the two and each task, to be likely to show their gap. None if too many are needed."""
        if self.apart(better, worse):
            return 0
        if not self._shown_with(better, worse, MAX_MORE_RUNS):
            return None
        return next(more for more in itertools.count(1) if self._shown_with(better, worse, more))
