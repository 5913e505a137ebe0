"""How often each built-in metric's 95% interval covers the true value, in simulated cohorts.

    python benchmarks/interval_coverage.py [COHORTS [METRIC...]]

A cohort has 100 subjects with three recordings each. A subject's recordings share their label and part of
their error, so an interval that resampled recordings would be too narrow. The true value is the metric on
200,000 subjects.
"""

import json
import sys

import numpy as np

from ecg_edgebench.paths import PACKAGED_REPO

sys.path.insert(0, str(PACKAGED_REPO))
from runtime.scores.evidence import Answers, Counts, Evidence, Totals
from runtime.scores.metrics import METRICS
from runtime.scores.scorer import Scorer, interval

SUBJECTS, EACH, POPULATION = 100, 3, 200_000
OF_TOTALS = {"pooled_rmse": "rmse", "ratio": "ratio"}


def simulate(metric: str, subjects: int, random: np.random.Generator) -> Evidence:
    if metric in OF_TOTALS:  # signals of unequal lengths, whose errors differ in size from subject to subject
        names = [str(row // EACH) for row in range(subjects * EACH)]
        count, size = random.integers(500, 5000, len(names)), random.lognormal(-2, 0.3, subjects).repeat(EACH)
        squares = size**2 * random.chisquare(count)
        return Totals(
            {"count": count, "squared_error": squares, "numerator": count, "denominator": count * size}, names
        )
    labels = 3 if metric.startswith("f1") else 1
    true = (random.random((subjects, labels)) < 0.4).repeat(EACH, 0)
    scores = 1.5 * true + random.normal(0, 0.8, (subjects, labels)).repeat(EACH, 0)
    scores += random.normal(0, 0.6, true.shape)
    called, names = scores > 0.75, [str(row // EACH) for row in range(len(true))]
    if metric.startswith("f1"):
        return Counts(np.stack([true & called, ~true & called, true & ~called], -1) * 1, list("abc"), names)
    answers = called * 1 if metric == "accuracy" else scores
    return Answers(true[:, 0] * (1.5 if metric in ("mae", "rmse") else 1), answers[:, 0], names)


def coverage(metric: str, cohorts: int) -> float:
    random, built_in = np.random.default_rng(0), METRICS[OF_TOTALS.get(metric, metric)]
    true = Scorer(simulate(metric, POPULATION, random), built_in).score
    scorers = (Scorer(simulate(metric, SUBJECTS, random), built_in) for _ in range(cohorts))
    edges = [interval(scorer.resampled) for scorer in scorers]
    return 100 * sum(bool(edge and edge[0] <= true <= edge[1]) for edge in edges) / cohorts


if __name__ == "__main__":
    for name in sys.argv[2:] or METRICS | OF_TOTALS:
        print(json.dumps({name: coverage(name, int(sys.argv[1]) if sys.argv[1:] else 200)}), flush=True)
