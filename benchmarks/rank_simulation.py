"""How often the leaderboard's ranks err, on simulated boards. Prints a Markdown table.

Exits 1 unless alike models get different ranks on at most 8% of boards, a gap of four standard deviations
is found on at least 85%, and intervals cover the true mean in at least 90% of normal cases. With one
run of each model, no board may show a difference.
"""

import argparse
import sys
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ecg_edgebench.analysis.gains import Floats, Sample
from ecg_edgebench.analysis.leaderboard.overall import PointScale
from ecg_edgebench.analysis.leaderboard.ranks import Ranking
from ecg_edgebench.results import Scale
from ecg_edgebench.results.board import POINTS

RUNS, RESAMPLES, GAP = 3, 1000, 4
PAIRED_ERROR, COMMON_ERROR = 1.3, 2.0  # from the patients: of a difference of two models, and shared by all
MAX_FALSE, MIN_FOUND, MIN_COVERED = 8, 85, 90
SCALE = Scale(unit="")  # not per cent, so that a gap may reach beyond 100
STICKS = [PointScale(SCALE, 30, 80), PointScale(SCALE, 45, 70), PointScale(SCALE, 20, 90)]
Random = np.random.Generator


@dataclass(frozen=True)
class Case:
    name: str
    runs: Callable[[Random, int], Floats]  # a model's scores, given its number
    mean: float
    deviation: float
    normal: bool = False
    has_target: bool = True


def _normal(random: Random, model: int) -> Floats:
    return random.normal(60, 3, RUNS)


def _failing(random: Random, model: int) -> Floats:
    return np.where(random.random(RUNS) < 1 / 6, 30, _normal(random, model))


ENTRIES = np.array([30.0, 45.0, 60.0])
CASES = [
    Case("Normal, SD 3", _normal, 60, 3, normal=True),
    Case("A sixth fail", _failing, 55, float(np.sqrt(9 * 5 / 6 + 900 * 5 / 36))),
    Case("One of three entries", lambda random, _: random.choice(ENTRIES, RUNS), 45, float(ENTRIES.std())),
    Case("One model has SD 9", lambda r, model: r.normal(60, 3 if model else 9, RUNS), 60, 9, True, False),
]


def task_runs(random: Random, case: Case, models: int, lead: float) -> dict[int, list[Sample]]:
    """Model 0 is better by `lead`. The patients favour each model by as much as its resamples say."""

    def errors(deviation: float) -> tuple[float, Floats]:
        return random.normal(0, deviation), random.normal(0, deviation, RESAMPLES)

    (common, commons), found = errors(COMMON_ERROR), {}
    for model in range(models):
        own, owns = errors(PAIRED_ERROR / np.sqrt(2))
        scores = case.runs(random, model) + common + own + (0 if model else lead)
        found[model] = [Sample(float(score), score + commons + owns) for score in scores]
    return found


def board(random: Random, case: Case, models: int, *, overall: bool, gap: bool) -> tuple[Ranking[int], float]:
    """With the true mean of a model that does not lead."""
    lead = GAP * case.deviation * gap
    if not overall:
        return Ranking([task_runs(random, case, models, lead)], SCALE), case.mean
    # Overall, the gap is four standard deviations of one run's points over all the tasks.
    slopes = np.array([100 / (stick.hundred - stick.zero) for stick in STICKS])
    lead *= float(np.linalg.norm(slopes) / slopes.sum())
    tasks = [
        {key: [*map(stick.sample, own)] for key, own in task_runs(random, case, models, lead).items()}
        for stick in STICKS
    ]
    return Ranking(tasks, POINTS), float(np.mean([stick.points(case.mean) for stick in STICKS]))


def shares(random: Random, case: Case, models: int, boards: int, *, overall: bool) -> list[float]:
    """In per cent: false differences, the gap found, found against one given model, and coverage."""
    outcomes = []
    for _ in range(boards):
        alike, truth = board(random, case, models, overall=overall, gap=False)
        low, high = alike.interval(0)
        ranks = board(random, case, models, overall=overall, gap=True)[0].ranks()
        found = ranks[0] == 1 < max(ranks.values())
        outcomes.append([max(alike.ranks().values()) > 1, found, ranks[0] < ranks[1], low <= truth <= high])
    return list(100 * np.mean(outcomes, axis=0))


def single_runs_differ(random: Random) -> bool:
    runs = task_runs(random, CASES[0], 8, 0)
    ranking = Ranking([{model: own[:1] for model, own in runs.items()}], SCALE)
    return max(ranking.ranks().values()) > 1


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--boards", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=2026)
    arguments, met = parser.parse_args(), True
    random = np.random.default_rng(arguments.seed)
    titles = "Alike models get different ranks | The gap is found | Against one given model | Covered"
    print(f"| Board | Runs' scores | Models | {titles} |\n{'|---' * 7}|")
    for overall in (False, True):
        for case in CASES:
            for models in (3, 8):
                false, found, _, covered = row = shares(
                    random, case, models, arguments.boards, overall=overall
                )
                holds = (
                    false <= MAX_FALSE and found >= MIN_FOUND and (covered >= MIN_COVERED or not case.normal)
                )
                met &= holds or not case.has_target
                figures = " | ".join(f"{share:.1f}%" for share in row)
                print(
                    f"| {'Overall' if overall else 'One task'} | {case.name} | {models} | {figures} |",
                    flush=True,
                )
    apart = sum(single_runs_differ(random) for _ in range(arguments.boards))
    print(f"\nWith one run of each of eight alike models, {apart} boards show a difference.")
    return 0 if met and not apart else 1


if __name__ == "__main__":
    sys.exit(main())
