"""The smallest gain that a cohort can show, and the patients that a smaller one would need."""

import math
from statistics import NormalDist

import numpy as np

from ecg_edgebench.analysis.gains import Sample, resampled_gain
from ecg_edgebench.results import Scale

POWER = 0.8  # how often a gain of that size has its 95% interval above 0
_ERRORS = NormalDist().inv_cdf(0.975) + NormalDist().inv_cdf(POWER)  # standard errors in such a gain


def smallest_gain(one: Sample, other: Sample, scale: Scale) -> float:
    """Between two solutions that differ from patient to patient as much as these do."""
    return _ERRORS * float(np.nanstd(resampled_gain(one, other, scale)))


def patients_for(gain: float, resolves: float, patients: int) -> int:
    return math.ceil(patients * (resolves / gain) ** 2)
