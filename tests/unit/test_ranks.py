"""Intervals and ranks."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from ecg_edgebench.analysis.gains import Sample
from ecg_edgebench.analysis.leaderboard.ranks import Ranking, critical_value
from ecg_edgebench.results import Scale
from rank_simulation import CASES, shares

YEARS = Scale("mae", "minimize", 0.5, "years", 30, 0)
COMMON, *OWN = np.random.default_rng(0).normal(0, 1, (9, 2000))


def ranking(models, scale=None, errors=(0.5,) * 8):
    """Each model is its runs' scores."""
    runs = {
        at: [Sample(score, score + 2 * COMMON + errors[at] * OWN[at]) for score in scores]
        for at, scores in enumerate(models)
    }
    return Ranking([runs], scale or Scale())


def test_without_doubt_from_patients_the_intervals_are_tukeys():
    models = [[50, 53, 56], [61, 64, 67], [40, 43, 46], [52, 55, 58]]
    found, expected = ranking(models, errors=[0] * 4), stats.tukey_hsd(*models).confidence_interval()
    for one, other in ((1, 0), (0, 2), (3, 0)):
        edges = [expected.low[one, other], expected.high[one, other]]
        assert found.gain_interval(one, other) == pytest.approx(edges, abs=0.05)
    assert found.ranks() == {1: 1, 3: 2, 0: 2, 2: 4}


@pytest.mark.parametrize("freedom", [2.5, 8, 33])
def test_critical_values_are_at_most_a_little_above_scipys(freedom):
    exact = stats.studentized_range.ppf(0.95, 4, freedom) / 2**0.5
    assert exact <= critical_value(4, freedom) <= 1.03 * exact


def test_one_model_under_eight_names_has_one_rank():
    drawn = np.random.default_rng(1).choice([30.0, 60.6, 62.5], (8, 3)).tolist()
    assert len({sum(runs) for runs in drawn}) > 3 and set(ranking(drawn).ranks().values()) == {1}


def test_an_interval_reflects_the_runs_even_beside_steady_models():
    low, high = ranking([[60.6, 62.5, 30.0], *[[50, 50, 50]] * 7]).interval(0)
    assert low < 30 and 62.5 < high <= 100


def test_with_one_run_of_each_nobody_is_apart():
    found = ranking([[50], [49.5], [40]])
    assert (found.knows_spread, found.ranks()) == (False, {0: 1, 1: 1, 2: 1})
    assert found.interval(0) == pytest.approx(
        np.percentile(50 + 2 * COMMON + OWN[0] / 2, [2.5, 97.5]), abs=1e-3
    )
    assert ranking([[50] * 2, [49.5], [40]], YEARS).ranks() == {2: 1, 1: 2, 0: 2}


def test_a_wild_answer_neither_earns_the_first_rank_nor_levels_the_others():
    assert ranking([[5, 5], [9], [60]], YEARS, errors=[0.2, 0.2, 90]).ranks() == {0: 1, 1: 2, 2: 2}


def test_the_same_entry_more_often_is_no_difference():
    assert ranking([[0.1] * 3, [0.1]], errors=[0, 0]).ranks() == {0: 1, 1: 1}


def test_the_runs_that_it_asks_for_separate_the_two():
    runs = [[50, 53, 56], [45, 48, 51]]
    more = ranking(runs).more_runs(0, 1)
    assert 3 < more < 12 and not ranking(runs).apart(0, 1)
    assert ranking([scores * (2 + more // 3) for scores in runs]).apart(0, 1)
    noisy = ranking(runs, errors=[3, 3])
    assert (noisy.more_runs(0, 1), noisy.cohort_can_separate(0, 1)) == (None, False)


@pytest.mark.sweep
@given(
    st.lists(
        st.lists(st.sampled_from([1, 20, 20.5, 21, 35, 900]), min_size=1, max_size=3), min_size=2, max_size=4
    ),
    st.lists(st.sampled_from([0, 0.3, 3, 300]), min_size=4, max_size=4),
    st.sampled_from([Scale(unit=""), YEARS]),
)
def test_a_worse_mean_never_has_a_better_rank(models, errors, scale):
    found = ranking(models, scale, errors)
    ranks, merit = found.ranks(), [scale.sign * np.mean(runs) for runs in models]
    for one in ranks:
        assert ranks[one] <= 1 + sum(other > merit[one] for other in merit)
        for other in ranks:
            assert merit[one] < merit[other] or ranks[one] <= ranks[other]
            assert not found.apart(one, other) or ranks[one] < ranks[other]


def test_the_simulation_tells_a_gap_from_none():
    false, found, _, covered = shares(np.random.default_rng(0), CASES[0], 3, 40, overall=True)
    assert false <= 15 and min(found, covered) >= 80
