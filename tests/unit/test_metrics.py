import numpy as np
import pytest
from sklearn.metrics import f1_score

from kits.beats import metrics
from runtime.scores.evidence import Counts
from runtime.scores.metrics import METRICS
from runtime.scores.scorer import Scorer

CLASSES, SCORED = list("NSVFQ"), list("NSVF")
DE_CHAZAL = np.array(
    [
        [38444, 1904, 303, 3509, 98],
        [173, 1395, 252, 16, 1],
        [117, 321, 2504, 176, 103],
        [33, 1, 7, 347, 0],
        [4, 0, 3, 0, 0],
    ]
)


def test_de_chazals_matrix_gives_his_figures():
    assert round(metrics.score(DE_CHAZAL, CLASSES, SCORED), 2) == 59.76
    per_class = metrics.describe(DE_CHAZAL, CLASSES, SCORED)["per_class"]
    assert [per_class[name]["f1"] for name in SCORED] == pytest.approx([92.6, 51.1, 79.6, 15.6], abs=0.1)
    assert per_class["S"]["sensitivity"] == pytest.approx(100 * 1395 / 1837, abs=1e-3)
    assert per_class["S"]["positive_predictivity"] == pytest.approx(100 * 1395 / 3621, abs=1e-3)
    assert per_class["S"]["false_positive_rate"] == pytest.approx(100 * 2226 / 47867, abs=1e-3)


@pytest.mark.parametrize("seed", range(40))
def test_score_equals_scikit_learns(seed):
    random = np.random.default_rng(seed)
    true, predicted = (random.choice(CLASSES, 200, p=random.dirichlet([0.4] * 5)) for _ in range(2))
    true[0] = "N"
    kept = true != "Q"
    expected = f1_score(true[kept], predicted[kept], labels=SCORED, average="macro", zero_division=0)
    matrix = metrics.confusion(true, predicted, CLASSES)
    assert metrics.score(matrix, CLASSES, SCORED) == pytest.approx(100 * expected)
    counts = metrics.tally(matrix, CLASSES, SCORED)[None].astype(float)
    assert Scorer(Counts(counts, SCORED), METRICS["f1_macro"]).score == pytest.approx(100 * expected)


def test_true_q_is_not_scored_but_calling_q_is_a_miss():
    true = np.array(list("NNSVFQ"))
    assert metrics.score(metrics.confusion(true, np.array(list("NNSVFV")), CLASSES), CLASSES, SCORED) == 100
    assert metrics.score(metrics.confusion(true, np.array(list("NNSVQQ")), CLASSES), CLASSES, SCORED) == 75


def test_a_class_that_never_occurs_scores_zero_and_not_nan():
    only_normal = np.array(["N"] * 3)
    assert metrics.score(metrics.confusion(only_normal, only_normal, CLASSES), CLASSES, SCORED) == 25


def test_the_host_knows_each_built_in_metric_without_numpy():
    from runtime.scores import metrics, scale

    assert sorted(scale.BUILT_IN) == sorted(metrics.METRICS)
