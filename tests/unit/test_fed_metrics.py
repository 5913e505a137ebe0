import json

import numpy as np
import pytest
from sklearn.metrics import average_precision_score, f1_score

from fed_support import PROTOCOL
from public import metrics


@pytest.mark.filterwarnings("ignore:No positive class")
@pytest.mark.parametrize("seed", range(30))
def test_mi_f1_and_map_equal_scikit_learns(seed):
    random = np.random.default_rng(seed)
    count = int(random.integers(2, 400))
    labels = (random.random((count, 20)) < random.random(20) ** 4).astype(np.uint8)
    scores = (0.3 * labels + 0.7 * random.random(labels.shape)).round(1 + seed % 4)  # with ties, and 0.5
    report = metrics.describe(labels, scores, labels.sum(0), PROTOCOL)
    precisions = np.array([average_precision_score(labels[:, k], scores[:, k]) for k in range(20)])
    assert report["global"] == pytest.approx(
        {
            "mi_f1": 100 * f1_score(labels, scores >= 0.5, average="micro"),
            "map": 100 * precisions.mean(),
            "map_present": 100 * precisions[labels.any(0)].mean(),
        },
        abs=1e-9,
    )
    by_label = 100 * f1_score(labels, scores >= 0.5, average=None, zero_division=0)
    assert [label["f1"] for label in report["per_label"]] == pytest.approx(by_label, abs=1e-9)


def test_long_tail_ranks_present_labels_by_training_count_then_index():
    f1 = np.array([20.0, 80, 60, 99, 40])
    present = np.array([True, True, True, False, True])
    tail = metrics.long_tail(f1, present, np.array([5, 9, 9, 1, 5], np.uint64), [1, 3, 5])  # 80 60 20 40
    assert tail["top_k_drop"] == pytest.approx({"1": 50, "3": 25, "5": 0})
    assert tail["f1_std"] == pytest.approx(500**0.5)


@pytest.mark.parametrize("label", [0, 1])
@pytest.mark.parametrize("score", [0.0, 1.0])
def test_metrics_are_finite_without_positives_or_calls(label, score):
    labels = np.full((3, 20), label, np.uint8)
    report = metrics.describe(labels, np.full((3, 20), score), np.zeros(20), PROTOCOL)
    json.dumps(report, allow_nan=False)
    assert report["global"]["mi_f1"] == 100 * label * score
    assert report["top_k_drop"] == {"1": 0, "3": 0, "5": 0}
