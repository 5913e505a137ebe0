"""From evidence to a score, its groups and its resamples. Nothing else computes any of them.

Resamples draw whole subjects, since the beats or recordings of one person are not independent. They are
seeded alike for every submission on a cohort, so the differences between two submissions' are paired.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property

import numpy as np

from .evidence import Answers, Counts, Evidence, Outcome
from .faults import Fault
from .metrics import Array, Floats, Metric, f1
from .scale import BOUND

__all__ = ["Answers", "Counts", "Outcome", "Scorer", "f1", "interval"]

SEED = 0
RESAMPLES = 2000  # of counts, which cost next to nothing
SLOW_RESAMPLES = range(200, 1001)  # of other evidence: as many as keep within the next figure
RESAMPLED_VALUES = 20_000_000
MAX_LEFT_OUT = 500  # with more subjects, each weighs too little to be worth leaving out in turn
_BATCH = 100  # resamples at a time, to bound memory


def interval(samples: Array) -> list[float] | None:
    """The middle 95% of the resamples in which the metric is defined."""
    if not len(defined := samples[~np.isnan(samples)]):
        return None
    return [round(float(edge), 4) for edge in np.percentile(defined, [2.5, 97.5])]


def _numbered(names: Sequence[str]) -> tuple[list[str], Array]:
    number = {name: at for at, name in enumerate(dict.fromkeys(map(str, names)))}
    return list(number), np.array([number[str(name)] for name in names])


def _check(evidence: Evidence) -> None:
    first = evidence.columns[0]
    if not first.ndim or not len(first):
        raise Fault("The evidence has no rows. Give it one for each hidden record.")
    sized = (*evidence.columns, evidence.subjects, evidence.groups)
    if any(each is not None and np.shape(each)[:1] != first.shape[:1] for each in sized):
        raise Fault("The evidence's arrays, subjects and groups differ in length. Give each row one of each.")
    if isinstance(evidence, Counts) and (first.dtype.kind not in "biuf" or first.ndim != 3):
        raise Fault("The counts must be numbers of the shape (rows, classes, 3).")
    if isinstance(evidence, Counts) and first.shape[1:] != (len(evidence.classes), 3):
        raise Fault(f"The counts have the shape {first.shape}. Make it (rows, {len(evidence.classes)}, 3).")


class Scorer:
    """One submission's evidence on one cohort, under one metric.

    >>> from .metrics import METRICS
    >>> Scorer(Answers(np.array([61, 70]), np.array([64.0, 69.0])), METRICS["mae"]).score
    2.0
    """

    def __init__(self, evidence: Evidence, metric: Metric) -> None:
        _check(evidence)
        self.evidence = evidence
        self._metric = metric
        self._of_totals = metric.of_totals if isinstance(evidence, Counts) else None
        rows = len(evidence.columns[0])
        subjects = [f"row {at}" for at in range(rows)] if evidence.subjects is None else evidence.subjects
        self.subjects, self._subject_of = _numbered(subjects)
        self._groups, self._group_of = _numbered([""] * rows if evidence.groups is None else evidence.groups)

    def _by_group(self, weights: Array) -> Floats:
        """(draws, groups), where `weights` says how often each draw holds each subject."""
        scores = []
        for group in range(len(self._groups)):
            rows = np.flatnonzero(self._group_of == group)
            times, columns = weights[:, self._subject_of[rows]], [c[rows] for c in self.evidence.columns]
            if self._of_totals:
                scores.append(self._of_totals(np.tensordot(times.astype(float), columns[0], 1)))
            else:
                scores.append(np.array([self._of_rows(columns, each) for each in times]))
        return np.clip(np.stack(scores, -1), 1 - BOUND, BOUND - 1)

    def _of_rows(self, columns: list[Array], times: Array) -> float:
        if not times.any():
            return np.nan
        with np.errstate(over="ignore"):  # an absurd answer gets the worst valid score
            return float(self._metric.function(*(column.repeat(times, 0) for column in columns)))

    @cached_property
    def _whole(self) -> Floats:
        return np.asarray(self._by_group(np.ones((1, len(self.subjects)), int))[0])

    @property
    def score(self) -> float:
        return float(self._whole.mean())

    @property
    def groups(self) -> dict[str, float]:
        named = zip(self._groups, self._whole.tolist(), strict=True)
        return {} if self.evidence.groups is None else dict(sorted(named))

    @property
    def _resample_count(self) -> int:
        affordable = RESAMPLED_VALUES // self.evidence.columns[0].size
        return RESAMPLES if self._of_totals else min(max(affordable, SLOW_RESAMPLES[0]), SLOW_RESAMPLES[-1])

    def _draws(self) -> Iterator[Array]:
        """Subjects are drawn among those of the same groups, so that no group is ever empty."""
        member = np.zeros((len(self.subjects), len(self._groups)), bool)
        member[self._subject_of, self._group_of] = True
        strata = [np.flatnonzero((member == kind).all(1)) for kind in np.unique(member, axis=0)]
        random = np.random.default_rng(SEED)
        for _ in range(self._resample_count // _BATCH):
            weights = np.empty((_BATCH, len(self.subjects)), int)
            for alike in strata:
                weights[:, alike] = random.multinomial(
                    len(alike), np.full(len(alike), 1 / len(alike)), _BATCH
                )
            yield weights

    def _resample(self, figures: Callable[[Array], Floats]) -> Floats:
        return np.concatenate([figures(weights) for weights in self._draws()])

    @cached_property
    def _resampled_groups(self) -> Floats:
        return self._resample(self._by_group)

    @property
    def resampled(self) -> Floats:
        """The score of each resample."""
        return np.asarray(self._resampled_groups.mean(1))

    @property
    def left_out(self) -> Floats:
        """The score without each of `subjects` in turn. Empty for a large cohort."""
        if not 1 < len(self.subjects) <= MAX_LEFT_OUT:
            return np.empty(0)
        return np.asarray(self._by_group(1 - np.eye(len(self.subjects), dtype=int)).mean(1))

    def figures(self) -> dict[str, object]:
        """What a result's `metrics` gain."""
        found: dict[str, object] = {"interval": interval(self.resampled), "subjects": len(self.subjects)}
        if self.groups:
            intervals = dict(zip(self._groups, map(interval, self._resampled_groups.T), strict=True))
            found["groups"] = {name: round(score, 4) for name, score in self.groups.items()}
            found["group_intervals"] = {name: intervals[name] for name in self.groups}
        if isinstance(self.evidence, Counts):
            counts = self.evidence.columns[0]
            by_class = self._resample(
                lambda weights: f1(np.tensordot(weights[:, self._subject_of].astype(float), counts, 1))
            )
            found["f1_intervals"] = dict(zip(self.evidence.classes, map(interval, by_class.T), strict=True))
        return found
