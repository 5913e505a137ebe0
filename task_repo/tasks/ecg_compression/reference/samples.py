"""Codes one sample, given its expected value and how far off that is likely to be.

The sample's bits are coded from the highest down, each with its probability under a bell curve. A recorder
may favour some values, such as even ones, so the last bits are corrected by the habits that it has shown.
"""

import math
from typing import Any

import numba
import numpy as np
from integers import code_bit

LAST_BITS = 3  # in which habits are sought
SURPRISES = 0.02  # the weight of a curve with long tails
CAUTION = 1.0  # a habit counts as if this much evidence had first spoken against it
LEARNING_RATE = 0.02
_KINDS_OF_HABIT = 3


def new_habits() -> tuple[Any, Any]:
    """By kind and context: the ones beyond those expected, and their variance. Then each kind's trust."""
    return np.zeros((_KINDS_OF_HABIT, 1 << 16, 2), np.float32), np.full((LAST_BITS, _KINDS_OF_HABIT), 0.2)


@numba.njit()
def _below(distance: float) -> float:
    """The share of the bell curve below this many spreads from its middle."""
    usual = 1 / (1 + math.exp(-distance)) if abs(distance) < 30 else 1.0 * (distance > 0)
    return (1 - SURPRISES) * usual + SURPRISES * (0.5 + distance / (2 * math.sqrt(8 + distance * distance)))


@numba.njit
def _last_bit(coder: Any, bit: int, one: float, place: int, middle: int, before: int, habits: Any) -> int:
    """Habits are kept by the value's last bits, by those and the last sample's, and by the whole value."""
    evidence, trust = habits
    contexts = (middle % 8, middle % 8 + 8 * (before % 8), middle + 32768)
    logit = math.log(one / (1 - one))
    for kind, context in enumerate(contexts):
        logit += trust[place, kind] * evidence[kind, context, 0] / (evidence[kind, context, 1] + CAUTION)
    corrected = 1 / (1 + math.exp(-min(max(logit, -12.0), 12.0)))
    bit = int(code_bit(*coder, bit, corrected))
    for kind, context in enumerate(contexts):
        habit = evidence[kind, context, 0] / (evidence[kind, context, 1] + CAUTION)
        trust[place, kind] += LEARNING_RATE * (bit - corrected) * habit
        evidence[kind, context, 0] += bit - one
        evidence[kind, context, 1] += one * (1 - one)
    return bit


@numba.njit
def code_sample(coder: Any, value: int, expected: float, spread: float, before: int, habits: Any) -> int:
    """Gives the sample, which a reader does not know yet. `before` is the one before it."""
    low, share_below, share_to_top = -32768, 0.0, 1.0
    for place in range(15, -1, -1):
        middle = low + (1 << place)
        share = _below((middle - 0.5 - expected) / spread)
        one = (share_to_top - share + 1e-14) / (share_to_top - share_below + 2e-14)
        one = min(max(one, 1e-6), 1 - 1e-6)
        if place < LAST_BITS:
            bit = _last_bit(coder, int(value >= middle), one, place, middle, before, habits)
        else:
            bit = code_bit(*coder, int(value >= middle), one)
        if bit:
            low, share_below = middle, share
        else:
            share_to_top = share
    return low
