"""Evidence of sums and of signals, rare classes, and metrics that an answer can leave undefined."""

import numpy as np
import pytest

from interval_coverage import coverage
from runtime.faults import Fault
from runtime.scores.evidence import Answers, Outcome, Totals
from runtime.scores.metrics import METRICS
from runtime.scores.outcome import score_outcome
from runtime.scores.scale import Scale
from runtime.scores.scorer import Scorer

MILLIVOLTS = Scale("rmse", "minimize", 0.002, "mV", 0.4, 0)
RATIO = Scale("ratio", "maximize", 0.1, "", 1, 100, log=True)


def correlation(true, predicted):
    return np.corrcoef(true, predicted)[0, 1]


def refusing_constants(true, predicted):
    return 1 / float(np.std(predicted))


def decibels(signal, error):
    return 10 * np.log10(signal / error)


@pytest.mark.parametrize("shapes", [[(50,)] * 4, [(50, 2)] * 4, [(50, 2), (20, 2), (90, 3), (7,)]])
def test_the_error_of_signals_is_pooled_over_all_their_samples(shapes):
    random = np.random.default_rng(0)
    true = [random.normal(size=shape) for shape in shapes]
    given = [each + random.normal(0, 0.01 * (at + 1), each.shape) for at, each in enumerate(true)]
    errors = np.concatenate([(a - b).ravel() for a, b in zip(true, given, strict=True)])
    for evidence in (Answers(true, given), Totals.of_errors(zip(true, given, strict=True))):
        assert Scorer(evidence, METRICS["rmse"]).score == pytest.approx(
            np.sqrt(np.mean(errors**2)), rel=1e-12
        )
        assert Scorer(evidence, METRICS["mae"]).score == pytest.approx(np.mean(np.abs(errors)), rel=1e-12)
        scored = score_outcome(Outcome(evidence=evidence), MILLIVOLTS)
        assert 0 < scored.metrics["interval"][0] < scored.score < scored.metrics["interval"][1]


@pytest.mark.sweep
@pytest.mark.parametrize("name", ["pooled_rmse", "ratio"])
def test_the_interval_of_totals_covers_the_true_value(name):
    assert 90 <= coverage(name, 100) <= 98


def test_on_a_log_scale_the_groups_mean_is_geometric():
    sums = {"numerator": [10, 30, 80], "denominator": [15, 5, 10]}
    scored = score_outcome(Outcome(evidence=Totals(sums, ["a", "b", "a"], ["x", "x", "y"])), RATIO)
    assert (scored.score, scored.metrics["groups"]) == (4, {"x": 2, "y": 8})
    assert (RATIO.rescaled(10), RATIO.rescaled(RATIO.invalid_score)) == (pytest.approx(50), 0)


def test_a_tasks_own_metric_gets_the_totals_by_name():
    evidence = Totals({"signal": [60, 40], "error": [0.5, 0.5]})
    assert score_outcome(Outcome(evidence=evidence), Scale("test_totals:decibels", unit="dB")).score == 20


@pytest.mark.parametrize(
    ("evidence", "scale", "cause"),
    [
        (Totals({"numerator": [1], "bytes": [1]}), RATIO, "needs the sum `denominator`"),
        (Totals({"numerator": [1, 2], "denominator": [1]}), RATIO, "one finite number for each row"),
        (Totals({"numerator": [np.nan], "denominator": [1]}), RATIO, "one finite number for each row"),
        (Totals({"count": [1]}), Scale("auroc"), "needs `Answers`"),
        (Answers(np.ones(2), np.ones(2)), RATIO, "needs `Totals`"),
        (Answers([np.ones((4, 2))], [np.ones((2, 4))]), MILLIVOLTS, "another shape"),
    ],
)
def test_unusable_sums_are_a_fault_with_its_cause(evidence, scale, cause):
    with pytest.raises(Fault, match=cause):
        score_outcome(Outcome(evidence=evidence), scale)


@pytest.mark.parametrize("name", ["correlation", "refusing_constants"])
def test_an_answer_that_leaves_the_metric_undefined_gets_the_worst_score(name):
    scale = Scale(f"test_totals:{name}", "maximize", 0.01, "", -1, 1)
    scored = score_outcome(Outcome(evidence=Answers(np.arange(9.0), np.ones(9))), scale)
    assert (scored.score, scored.metrics["interval"]) == (-1, [-1, -1])
    assert [flag["id"] for flag in scored.metrics["flags"]] == ["undefined_metric"]
    with pytest.raises(Fault, match="even for the true answers"):
        score_outcome(Outcome(evidence=Answers(np.ones(9), np.ones(9))), scale)


@pytest.mark.sweep
def test_resamples_that_lose_a_rare_class_do_not_distort_the_interval():
    rare = (np.arange(40) < 2).astype(int)
    low, high = Scorer(Answers(rare, 0 * rare), METRICS["f1_macro"]).interval
    assert 45 < low < high <= 50
    labels = np.stack([rare, np.arange(40) % 2], 1)
    assert Scorer(Answers(labels, labels), METRICS["f1_macro"]).interval == [100, 100]
    assert Scorer(Answers(labels, labels * [-1, 1]), METRICS["auroc"]).interval == [50, 50]


@pytest.mark.parametrize(
    ("scale", "shown"),
    [(Scale(), "+0.01 (+0.0 to +0.0)"), (MILLIVOLTS, "+0.01230 (-0.0040 to +0.0211)")],
)
def test_digits_follow_the_least_gain(scale, shown):
    assert scale.show_with_interval(0.0123, [-0.004, 0.0211], signed=True) == shown
    assert Scale("rmse", "minimize", 1, "V", 4e-4, 0).rounded(1.8123e-4) == 1.8123e-4
