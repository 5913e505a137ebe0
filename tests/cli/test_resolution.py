"""The smallest gain that a cohort can show."""

import pytest

from ecg_edgebench.analysis.resolution import patients_for
from resolution_power import power


@pytest.mark.thorough
def test_a_gain_of_that_size_is_found_about_four_times_in_five():
    assert 70 <= power("f1_micro", 200) <= 90


def test_half_the_gain_needs_four_times_the_patients():
    assert patients_for(1.5, resolves=3, patients=20) == 80
