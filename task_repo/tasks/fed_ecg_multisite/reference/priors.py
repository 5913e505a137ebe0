"""The findings that define each label of rhythm and conduction, with a first guess at their log odds.

The guesses are model-made, from the usual diagnostic criteria. Training moves them.
"""

LABELS = (
    *("NORM", "STACH", "SBRAD", "SARRH", "PAC", "AFIB", "AFLT", "SVTAC", "PVC", "1AVB", "2AVB", "3AVB"),
    *("LBBB", "RBBB", "LAO/LAE", "LVH", "RVH", "AMI", "IMI", "ASMI"),
)
CRITERIA: dict[str, dict[str, float]] = {
    "STACH": {"constant": -6, "fast": 8, "no_p": -3, "scattered": -3, "very_fast": -2, "p_upright": 1},
    "SBRAD": {"constant": -5, "slow": 8, "no_p": -4, "fibrillating": -3, "dissociated": -3},
    "SARRH": {
        **{"constant": -5, "varying": 3, "spread": 3, "no_p": -4, "odd_beat": -2},
        **{"irregular": 0, "slow": -1, "fast": -1},
    },
    "PAC": {"constant": -5, "premature": 6, "no_p": -2, "odd_early_beat": -1},
    "AFIB": {
        **{"constant": -6, "no_p": 3, "irregular": 2, "scattered": 2, "fibrillating": 2, "p_unsteady": 1},
        **{"f_waves": 1, "flutter_waves": -1, "p_upright": -1, "rate": 0},
    },
    "AFLT": {
        **{"constant": -4, "flutter_waves": 3, "very_fast": 2, "p_upright": -2, "rate": 1, "f_waves": 0},
        **{"scattered": 0, "no_p": 0, "fibrillating": -1, "p_unsteady": 0},
    },
    "PVC": {"constant": -5, "odd_beat": 2, "odd_early_beat": 5, "fibrillating": -1},
    "1AVB": {"constant": -5, "long_pr": 4, "early_p": 3, "no_p": -2, "p_upright": 0, "fast": -1},
    "3AVB": {"constant": -6, "dissociated": 10},
    "LBBB": {"constant": -5, "left_axis": 3, "deep_s_in_ii": 3, "left_block": 7, "width": 0.5},
    "RBBB": {
        **{"constant": -5, "right_block": 3, "second_r_in_v1": 4, "tall_second_r": 1, "second_r_in_v2": 1},
        **{"late_v1": 0.5, "late_s": 0.5},
    },
}
