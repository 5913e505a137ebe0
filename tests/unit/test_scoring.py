"""From evidence to a score, and what the judge makes of an evaluator's outcome."""

import json

import numpy as np
import pytest
from sklearn import metrics as sklearn

from ecg_edgebench.report.figures import wilson
from interval_coverage import coverage
from runtime.faults import Fault
from runtime.scores.evidence import Answers, Counts, Outcome, Totals
from runtime.scores.metrics import METRICS
from runtime.scores.outcome import score_outcome
from runtime.scores.scale import Scale
from runtime.scores.scorer import Scorer, interval

COUNTS = np.array([[[8, 2, 0], [1, 0, 2]], [[5, 0, 1], [3, 1, 0]], [[9, 1, 1], [0, 0, 1]]])
EVIDENCE = Counts(COUNTS, ["N", "V"])
MACRO = (200 * 22 / 49 + 200 * 4 / 12) / 2
YEARS = Scale("mae", "minimize", 0.5, "years", 30, 0)


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("name", sorted(METRICS.keys() - {"ratio"}))
def test_each_metric_equals_scikit_learns(name, seed):
    random = np.random.default_rng(seed)
    shape = (60, 4) if seed % 2 or name.startswith("f1") else (60,)
    true = (random.random(shape) < 0.4).astype(int)
    scores = (true + random.normal(0, 0.7, shape)).round(1)  # with ties
    called = (scores > 0.5).astype(int)
    expected, answers = {
        "f1_macro": lambda: (100 * sklearn.f1_score(true, called, average="macro"), called),
        "f1_micro": lambda: (100 * sklearn.f1_score(true, called, average="micro"), called),
        "accuracy": lambda: (100 * sklearn.accuracy_score(true, called), called),
        "auroc": lambda: (100 * sklearn.roc_auc_score(true, scores), scores),
        "average_precision": lambda: (100 * sklearn.average_precision_score(true, scores), scores),
        "mae": lambda: (sklearn.mean_absolute_error(true, scores), scores),
        "rmse": lambda: (sklearn.root_mean_squared_error(true.ravel(), scores.ravel()), scores),
    }[name]()
    assert Scorer(Answers(true, answers), METRICS[name]).score == pytest.approx(expected)
    if name.startswith("f1"):
        counts = np.stack([true * called, (1 - true) * called, true * (1 - called)], -1)
        assert Scorer(Counts(counts, list("abcd")), METRICS[name]).score == pytest.approx(expected)


@pytest.mark.sweep
@pytest.mark.parametrize("name", ["f1_macro", "f1_micro"])
def test_the_interval_covers_the_true_value(name):
    """The other metrics take minutes: benchmarks/interval_coverage.py has them all."""
    assert 90 <= coverage(name, 100) <= 98


def test_the_interval_resamples_subjects_and_not_their_rows():
    errors = np.random.default_rng(1).exponential(5, 25)
    rows = Answers(np.zeros(250), errors.repeat(10), [str(row // 10) for row in range(250)])
    plain = np.random.default_rng(2).choice(errors, (4000, 25)).mean(1)
    found = interval(Scorer(rows, METRICS["mae"]).resampled)
    assert found == pytest.approx(np.percentile(plain, [2.5, 97.5]), abs=0.25)


def test_groups_weigh_alike_whatever_their_size_and_are_never_resampled_away():
    scorer = Scorer(Counts(COUNTS, ["N", "V"], groups=["big", "big", "small"]), METRICS["f1_micro"])
    assert scorer.groups == pytest.approx({"big": 100 * 34 / 40, "small": 100 * 18 / 21})
    assert scorer.score == pytest.approx(np.mean(list(scorer.groups.values())))
    assert scorer.figures()["group_intervals"]["small"] == pytest.approx([100 * 18 / 21] * 2, abs=1e-3)


def test_a_subject_is_left_out_with_all_its_rows():
    scorer = Scorer(Answers(np.zeros(3), np.array([1, 3, 8]), ["a", "a", "b"]), METRICS["mae"])
    assert (scorer.subjects, scorer.left_out.tolist()) == (["a", "b"], [8, 2])


def test_numpys_numbers_become_one_plain_result():
    outcome = Outcome(EVIDENCE, {"n": np.int64(3)}, {"row": np.arange(2)})
    scored = score_outcome(outcome, Scale())
    assert (scored.score, scored.feedback, scored.metrics["row"]) == (round(MACRO, 4), {"n": 3}, [0, 1])
    assert json.dumps(vars(scored), allow_nan=False)


@pytest.mark.parametrize(
    ("outcome", "scale", "cause"),
    [
        (None, Scale(), "must return an `Outcome`"),
        (Outcome(9), Scale(), "no evidence"),
        (Outcome(Counts(COUNTS[0], ["N", "V"])), Scale(), "shape"),
        (Outcome(Counts(np.empty((0, 2, 3)), ["N", "V"])), Scale(), "no rows"),
        (Outcome(Totals({"numerator": [101], "denominator": [1]})), Scale("ratio"), "between 0 and 100"),
        (Outcome(EVIDENCE, {"x": float("inf")}), Scale(), "feedback must be"),
        (Outcome(EVIDENCE, {}, {"x": {1}}), Scale(), "metrics must be"),
        (Outcome(evidence=Counts(COUNTS, ["N", "V"])), YEARS, "needs `Answers`"),
        (Outcome(evidence=Answers(np.ones(3), np.ones(3), ["a"])), YEARS, "differ in length"),
        (Outcome(evidence=Answers(np.ones(3), np.ones(3))), Scale("auroc"), "undefined on this cohort"),
    ],
)
def test_an_unusable_outcome_is_a_fault_with_its_cause(outcome, scale, cause):
    with pytest.raises(Fault, match=cause):
        score_outcome(outcome, scale)


@pytest.mark.parametrize("name", ["mae", "rmse"])
def test_the_most_absurd_valid_answer_still_beats_an_invalid_one(name):
    scale = Scale(name, "minimize", 1, "", 30, 0)
    score = score_outcome(Outcome(evidence=Answers(np.zeros(1), np.array([1e308]))), scale).score
    assert 1e8 < score < scale.invalid_score
    assert (scale.rescaled(scale.invalid_score), scale.rescaled(0), scale.rescaled(12)) == (0, 100, 60)


def test_wilsons_interval_is_in_per_cent():
    assert wilson(4, 11) == pytest.approx([15.17, 64.62], abs=0.01)
