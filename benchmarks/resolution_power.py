"""How often a gain of the size that `audit TASK` says can be shown is found, in simulated cohorts.

    python benchmarks/resolution_power.py [COHORTS]

Two solutions differ by chance on each patient. Each trial takes that size from one cohort of 60 patients. It
then gives one solution that gain, and looks for it in another cohort, as a 95% interval above 0.
"""

import json
import sys
from collections.abc import Callable

import numpy as np

from ecg_edgebench.analysis import resolution
from ecg_edgebench.analysis.gains import Sample, paired_gain
from ecg_edgebench.paths import PACKAGED_REPO
from ecg_edgebench.results import Scale

sys.path.insert(0, str(PACKAGED_REPO))
from runtime.scores.evidence import Counts, Evidence, Totals
from runtime.scores.metrics import METRICS
from runtime.scores.scorer import Scorer

PATIENTS, POPULATION = 60, 400_000
SKILLS = np.linspace(0, 1, 11)
Simulation = Callable[[np.ndarray, float, np.random.Generator], Evidence]


def _detections(difficulty: np.ndarray, skill: float, random: np.random.Generator) -> Evidence:
    chance = 1 / (1 + np.exp(difficulty + random.normal(0, 0.7, len(difficulty)) - 1 - skill))
    found, false_alarms = random.binomial(100, chance), random.binomial(100, (1 - chance) / 2)
    return Counts(np.stack([found, false_alarms, 100 - found], -1)[:, None], ["episode"])


def _sizes(difficulty: np.ndarray, skill: float, random: np.random.Generator) -> Evidence:
    compressed = 100 * np.exp(0.3 * difficulty + random.normal(0, 0.1, len(difficulty)) - skill / 5)
    return Totals({"numerator": np.full_like(compressed, 1000), "denominator": compressed})


SIMULATIONS: dict[str, Simulation] = {"f1_micro": _detections, "ratio": _sizes}


def power(metric: str, cohorts: int) -> float:
    random, simulate, scale = np.random.default_rng(0), SIMULATIONS[metric], Scale()

    def pair(skill: float) -> list[Sample]:
        difficulty = random.normal(size=PATIENTS)
        scorers = (Scorer(simulate(difficulty, each, random), METRICS[metric]) for each in (skill, 0))
        return [Sample(scorer.score, scorer.resampled) for scorer in scorers]

    everyone = random.normal(size=POPULATION)
    true = np.array([_pooled(simulate(everyone, skill, random), metric) for skill in SKILLS])
    found = 0
    for _ in range(cohorts):
        one, other = pair(0)
        one, other = pair(
            float(np.interp(resolution.smallest_gain(one, other, scale), true - true[0], SKILLS))
        )
        found += paired_gain(one, other, scale).interval[0] > 0
    return 100 * found / cohorts


def _pooled(evidence: Evidence, metric: str) -> float:
    """All patients as one row, which gives the same score sooner."""
    if isinstance(evidence, Counts):
        whole: Evidence = Counts(evidence.columns[0].sum(0, keepdims=True), evidence.classes)
    else:
        sums = evidence.columns[0].sum(0, keepdims=True)
        whole = Totals({"numerator": sums[:, 0], "denominator": sums[:, 1]})
    return Scorer(whole, METRICS[metric]).score


if __name__ == "__main__":
    for name in SIMULATIONS:
        print(json.dumps({name: power(name, int(sys.argv[1]) if sys.argv[1:] else 1000)}), flush=True)
