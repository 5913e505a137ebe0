"""Paired gains, from the resamples that come with each result."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from ecg_edgebench.errors import CannotDo
from ecg_edgebench.judging.output import Judged, Tally
from ecg_edgebench.results import Gain, Scale
from ecg_edgebench.shared import metrics, scoring

LEAST_SHARE = 0.25  # of a gain in the feedback score, which the gain on other patients must be able to reach

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Sample:
    """A score with its resamples. Those of one cohort are drawn alike, so any two are paired."""

    score: float
    resampled: Floats
    groups: dict[str, float] = field(default_factory=dict)
    left_out: dict[str, float] = field(default_factory=dict)  # the score without each subject
    classes: dict[str, float] = field(default_factory=dict)  # the F1 of each, where the score is an F1

    def interval(self, scale: Scale) -> list[float]:
        return interval_of(self.resampled, scale)


def interval_of(resampled: Floats, scale: Scale) -> list[float]:
    if (found := scoring.interval(resampled, scale.stored_digits)) is None:
        raise CannotDo("The metric is undefined in every resample of this cohort. Give it more subjects.")
    return [scale.rounded(edge) for edge in found]


def _by_class(tally: Tally | None) -> dict[str, float]:
    if tally is None:
        return {}
    scores = metrics.f1(np.sum(tally.counts, axis=0)).round(4).tolist()
    present = tally.evidence.present
    return {name: score for name, score in zip(tally.classes, scores, strict=True) if name in present}


def sample_of(judged: Judged, classes: Sequence[str] = ()) -> Sample:
    """Of a valid result; with `classes`, of its F1 over those alone."""
    result, resamples = judged.result, judged.resamples
    assert resamples
    if classes and resamples.tally and list(classes) != resamples.tally.classes:
        scorer = resamples.tally.scorer(list(classes))
        return Sample(scorer.score, scorer.resampled, scorer.groups)
    without = zip(resamples.subjects, resamples.left_out, strict=False)
    left_out = {subject: score for subject, score in without if score is not None}
    return Sample(
        result.score, np.array(resamples.scores, float), result.groups, left_out, _by_class(resamples.tally)
    )


def all_wrong(like: Sample, scale: Scale) -> Sample:
    """What failing on a cohort counts as. It gains nothing on any comparison."""
    worst = scale.sign * min(scale.sign * scale.worst, scale.sign * like.score)
    return Sample(worst, np.full_like(like.resampled, worst))


def mean_of(samples: Sequence[Sample]) -> Sample:
    return Sample(float(np.mean([s.score for s in samples])), np.mean([s.resampled for s in samples], axis=0))


def resampled_gain(mine: Sample, theirs: Sample, scale: Scale) -> Floats:
    if len(mine.resampled) != len(theirs.resampled):
        raise CannotDo("Two results on one cohort have evidence of unlike sizes. Give each subject its rows.")
    return scale.sign * (mine.resampled - theirs.resampled)


def paired_gain(mine: Sample, theirs: Sample, scale: Scale) -> Gain:
    return Gain(
        submission=scale.rounded(mine.score),
        against=scale.rounded(theirs.score),
        gain=scale.rounded(scale.sign * (mine.score - theirs.score)),
        interval=interval_of(resampled_gain(mine, theirs, scale), scale),
    )


def does_not_hold(feedback_gain: float, elsewhere: Sequence[float], scale: Scale) -> bool:
    """Whether the interval of the gain elsewhere lies wholly below its share of a gain that counts."""
    return feedback_gain > scale.least_gain and elsewhere[1] < LEAST_SHARE * feedback_gain


def decisive_subjects(mine: Sample, theirs: Sample, scale: Scale) -> dict[str, float]:
    """The gain without each subject whose leaving out takes away more than a quarter of it."""
    gain = scale.sign * (mine.score - theirs.score)
    both = (subject for subject in mine.left_out if subject in theirs.left_out)
    without = {subject: scale.sign * (mine.left_out[subject] - theirs.left_out[subject]) for subject in both}
    lost = max(scale.least_gain, LEAST_SHARE * gain)
    decisive = {s: rest for s, rest in without.items() if gain > scale.least_gain and gain - rest > lost}
    return dict(sorted(decisive.items(), key=lambda item: item[1]))
