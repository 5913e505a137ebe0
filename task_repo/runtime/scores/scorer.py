"""From evidence to a score, its groups and its resamples. Nothing else computes any of them.

Resamples draw whole subjects, since the beats or recordings of one person are not independent. They are
seeded alike for every submission on a cohort, so the differences between two submissions' are paired.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

import numpy as np

from ..faults import Fault
from .evidence import Counts, Evidence, Totals
from .metrics import Array, Floats, Metric, f1
from .scale import BOUND, Scale
from .terms import of_counts, terms_of

SEED = 0
RESAMPLES = 2000  # of counts and totals, which cost next to nothing
SLOW_RESAMPLES = range(200, 1001)  # of other evidence: as many as keep within the next figure
RESAMPLED_VALUES = 20_000_000
MAX_LEFT_OUT = 500  # with more subjects, each weighs too little to be worth leaving out in turn
_BATCH = 100  # resamples at a time, to bound memory


def interval(samples: Array, digits: int = 4) -> list[float] | None:
    """The middle 95% of the resamples in which the metric is defined."""
    if not len(defined := samples[~np.isnan(samples)]):
        return None
    return [round(float(edge), digits) for edge in np.percentile(defined, [2.5, 97.5])]


def _numbered(names: Sequence[str]) -> tuple[list[str], Array]:
    number = {name: at for at, name in enumerate(dict.fromkeys(map(str, names)))}
    return list(number), np.array([number[str(name)] for name in names])


def _mean_of_defined(terms: Floats) -> Floats:
    with np.errstate(invalid="ignore"):
        return np.asarray(np.nansum(terms, -1) / np.count_nonzero(~np.isnan(terms), -1))


def _with_lost_classes(drawn: tuple[Floats, Array], whole: tuple[Floats, Array]) -> Floats:
    """A draw without any member of a rare class says nothing of it, so the class keeps the cohort's value.

    A draw that has lost every class is undefined.
    """
    (values, held), (whole_values, in_cohort) = drawn, whole
    lost = in_cohort & ~held
    all_lost = (lost == in_cohort).all(-1, keepdims=True) & in_cohort.any()
    return np.where(all_lost, np.nan, np.where(lost, whole_values, values))


def _checked_columns(evidence: Evidence) -> tuple[Array, ...]:
    columns = evidence.columns
    first = columns[0]
    if not first.ndim or not len(first):
        raise Fault("The evidence has no rows. Give it one for each hidden record.")
    sized = (*columns, evidence.subjects, evidence.groups)
    if any(each is not None and np.shape(each)[:1] != first.shape[:1] for each in sized):
        raise Fault("The evidence's arrays, subjects and groups differ in length. Give each row one of each.")
    if isinstance(evidence, Counts) and (first.dtype.kind not in "biuf" or first.ndim != 3):
        raise Fault("The counts must be numbers of the shape (rows, classes, 3).")
    if isinstance(evidence, Counts) and first.shape[1:] != (len(evidence.classes), 3):
        raise Fault(f"The counts have the shape {first.shape}. Make it (rows, {len(evidence.classes)}, 3).")
    return columns


class Scorer:
    """One submission's evidence on one cohort, under one metric.

    Where the answers leave the metric undefined, a group gets `undefined` in place of NaN.

    >>> from .evidence import Answers
    >>> from .metrics import METRICS
    >>> Scorer(Answers(np.array([61, 70]), np.array([64.0, 69.0])), METRICS["mae"]).score
    2.0
    """

    def __init__(
        self, evidence: Evidence, metric: Metric, scale: Scale | None = None, undefined: float = math.nan
    ) -> None:
        columns = _checked_columns(evidence)
        self.evidence = evidence
        self.scale = scale or Scale()
        self._undefined = undefined
        rows = len(columns[0])
        subjects = [f"row {at}" for at in range(rows)] if evidence.subjects is None else evidence.subjects
        self.subjects, self._subject_of = _numbered(subjects)
        self._groups, self._group_of = _numbered([""] * rows if evidence.groups is None else evidence.groups)
        self._rows = [np.flatnonzero(self._group_of == group) for group in range(len(self._groups))]
        self._terms = [terms_of(evidence, [column[own] for column in columns], metric) for own in self._rows]
        cheap = isinstance(evidence, Totals) or (isinstance(evidence, Counts) and metric.of_counts)
        affordable = RESAMPLED_VALUES // columns[0].size
        self._resamples = RESAMPLES if cheap else min(max(affordable, SLOW_RESAMPLES[0]), SLOW_RESAMPLES[-1])

    def _evaluated(self, weights: Array) -> Iterator[tuple[Floats, Array]]:
        """Each group's terms, where `weights` says how often each draw holds each subject."""
        for terms, rows in zip(self._terms, self._rows, strict=True):
            with np.errstate(all="ignore"):  # an absurd answer gets the worst valid score
                found = terms(weights[:, self._subject_of[rows]])
            yield found

    @cached_property
    def _whole_terms(self) -> list[tuple[Floats, Array]]:
        return list(self._evaluated(np.ones((1, len(self.subjects)), int)))

    def _by_group(self, terms: Iterable[Floats]) -> Floats:
        """(draws, groups)."""
        scores = np.stack([_mean_of_defined(each) for each in terms], -1)
        scores[:, self.undefined_groups] = self._undefined
        return np.clip(scores, 1 - BOUND, BOUND - 1)

    @cached_property
    def undefined_groups(self) -> list[int]:
        return [at for at, (values, _) in enumerate(self._whole_terms) if np.isnan(values).all()]

    def _overall(self, by_group: Floats) -> Floats:
        if not self.scale.log or by_group.shape[1] == 1:
            return np.asarray(by_group.mean(1))
        return np.asarray(np.exp(np.log(by_group.clip(1 / BOUND)).mean(1)))

    @cached_property
    def _whole(self) -> Floats:
        return self._by_group(values for values, _ in self._whole_terms)

    @property
    def score(self) -> float:
        """The mean of the groups' scores; on a log scale, their geometric mean."""
        return float(self._overall(self._whole)[0])

    @property
    def groups(self) -> dict[str, float]:
        named = zip(self._groups, self._whole[0].tolist(), strict=True)
        return {} if self.evidence.groups is None else dict(sorted(named))

    def _draws(self) -> Iterator[Array]:
        """Subjects are drawn among those of the same groups, so that no group is ever empty."""
        member = np.zeros((len(self.subjects), len(self._groups)), bool)
        member[self._subject_of, self._group_of] = True
        strata = [np.flatnonzero((member == kind).all(1)) for kind in np.unique(member, axis=0)]
        random = np.random.default_rng(SEED)
        for _ in range(self._resamples // _BATCH):
            weights = np.empty((_BATCH, len(self.subjects)), int)
            for alike in strata:
                weights[:, alike] = random.multinomial(
                    len(alike), np.full(len(alike), 1 / len(alike)), _BATCH
                )
            yield weights

    @cached_property
    def _resampled_groups(self) -> Floats:
        batches = (
            map(_with_lost_classes, self._evaluated(each), self._whole_terms) for each in self._draws()
        )
        return np.concatenate([self._by_group(batch) for batch in batches])

    @property
    def resampled(self) -> Floats:
        """The score of each resample."""
        return self._overall(self._resampled_groups)

    @property
    def interval(self) -> list[float] | None:
        return interval(self.resampled, self.scale.stored_digits)

    @property
    def left_out(self) -> Floats:
        """The score without each of `subjects` in turn. Empty for a large cohort."""
        if not 1 < len(self.subjects) <= MAX_LEFT_OUT:
            return np.empty(0)
        without = self._evaluated(1 - np.eye(len(self.subjects), dtype=int))
        return self._overall(self._by_group(values for values, _ in without))

    def _class_intervals(self, counts: Counts) -> dict[str, list[float] | None]:
        terms = of_counts(counts.columns[0], f1)
        drawn = (terms(weights[:, self._subject_of]) for weights in self._draws())
        in_cohort = np.isin(counts.classes, counts.present)
        by_class = np.concatenate([np.where(in_cohort & ~held, np.nan, values) for values, held in drawn])
        return dict(zip(counts.classes, map(interval, by_class.T), strict=True))

    def figures(self) -> dict[str, object]:
        """What a result's `metrics` gain."""
        found: dict[str, object] = {"interval": self.interval, "subjects": len(self.subjects)}
        if self.groups:
            resampled = dict(zip(self._groups, self._resampled_groups.T, strict=True))
            found["groups"] = {name: self.scale.rounded(score) for name, score in self.groups.items()}
            found["group_intervals"] = {
                name: interval(resampled[name], self.scale.stored_digits) for name in self.groups
            }
        if isinstance(self.evidence, Counts):
            found["f1_intervals"] = self._class_intervals(self.evidence)
        return found
