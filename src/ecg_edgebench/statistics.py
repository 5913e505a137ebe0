"""Intervals from resampling whole records, since the items of one record are not independent."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

RESAMPLES = 2000
SEED = 0
_BATCH = 100  # resamples at a time, to bound memory with many records

Floats = NDArray[np.float64]


def _f1(counts: Floats) -> Floats:
    hits, total = 200 * counts[..., 0], 2 * counts[..., 0] + counts[..., 1] + counts[..., 2]
    f1: Floats = np.divide(hits, total, out=np.zeros_like(hits), where=total > 0)
    return f1


def interval(samples: Floats) -> list[float]:
    return [round(float(edge), 4) for edge in np.percentile(samples, [2.5, 97.5])]


@dataclass(frozen=True)
class Tally:
    """For each record and class: true positives, false positives and false negatives."""

    classes: list[str]
    average: str
    counts: Floats

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Tally":
        return cls(stored["classes"], stored["average"], np.array(stored["counts"], float))

    @property
    def present(self) -> list[str]:
        positives = self.counts[..., [0, 2]].sum((0, 2))
        return [name for name, count in zip(self.classes, positives, strict=True) if count]

    def over(self, classes: list[str]) -> "Tally":
        return Tally(classes, self.average, self.counts[:, [self.classes.index(name) for name in classes]])

    def _score(self, totals: Floats) -> Floats:
        scores: Floats = _f1(totals).mean(-1) if self.average == "macro" else _f1(totals.sum(-2))
        return scores

    @property
    def score(self) -> float:
        return float(self._score(self.counts.sum(0, keepdims=True))[0])

    def _resampled_totals(self) -> Floats:
        """Seeded alike for every tally, so two submissions on one cohort are paired."""
        random, records = np.random.default_rng(SEED), len(self.counts)
        draws = (
            random.multinomial(records, np.full(records, 1 / records), _BATCH)
            for _ in range(RESAMPLES // _BATCH)
        )
        return np.concatenate([np.tensordot(weights.astype(float), self.counts, 1) for weights in draws])

    def resampled_scores(self) -> Floats:
        return self._score(self._resampled_totals())

    def intervals(self) -> dict[str, Any]:
        totals = self._resampled_totals()
        by_class = dict(zip(self.classes, map(interval, _f1(totals).T), strict=True))
        return {"interval": interval(self._score(totals)), "f1_intervals": by_class}
