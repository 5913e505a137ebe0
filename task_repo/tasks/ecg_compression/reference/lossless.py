"""Without loss: predict each sample from its past and the other leads, and the size of the error too."""

import math
from typing import Any

import numba
import numpy as np
from integers import Stream
from samples import code_sample, new_habits

OWN_PAST = {"resting": 16, "holter": 24, "live": 24}
OTHERS_PAST = {"resting": 1, "holter": 5, "live": 5}
FORGETTING = 0.9995
SPREAD_LEARNING_RATE = 0.03
LATTICES = np.arange(1000, 99, -1)  # in hundredths of a unit, the coarsest first
_CLUES = 9
_FLOOR = 0.05  # added to a size before its logarithm is taken

_state: dict[object, Any] = {}  # of the recording that is under way
_learned: dict[int, Any] = {}  # over the whole group: for each lead, how clues tell the size of an error


@numba.njit(fastmath=True)
def _learn_to_predict(predictor: Any, inputs: Any, gain: Any, error: float, variance: float) -> None:
    """One step of recursive least squares. A sample counts for less where errors are large."""
    weights, inverse = predictor
    count, total, trace = len(inputs), variance + 0.1, 0.0
    for row in range(count):
        product = 0.0
        for tap in range(count):
            product += inverse[row, tap] * inputs[tap]
        gain[row], total, trace = product, total + product * inputs[row], trace + inverse[row, row]
    if total < 0.05:  # rounding has spoilt the matrix
        return
    keep = 1 / FORGETTING if trace < count else 1.0  # a flat signal would else blow it up
    root = 1 / math.sqrt(total)
    for row in range(count):
        gain[row] *= root  # so that the matrix stays exactly symmetric; else rounding errors grow
        weights[row] += gain[row] * root * error
    for row in range(count):
        for tap in range(count):
            inverse[row, tap] -= gain[row] * gain[tap]
        for tap in range(count):
            inverse[row, tap] *= keep


@numba.njit
def _spread(model: Any, clues: Any) -> float:
    total = 0.0
    for at in range(_CLUES):
        total += model[0, at] * clues[at]
    return math.exp(min(max(total, -4.0), 9.0))


@numba.njit
def _learn_spread(model: Any, clues: Any, distance: float) -> None:
    """Towards the likeliest spread of a logistic curve. `model` holds weights and their squared gradients."""
    slope = min(distance * math.tanh(distance / 2), 6.0) - 1
    for at in range(_CLUES):
        model[1, at] = 0.99995 * model[1, at] + (slope * clues[at]) ** 2
        model[0, at] += SPREAD_LEARNING_RATE * slope * clues[at] / math.sqrt(model[1, at] + 1e-3)


@numba.njit
def _code_lead(
    coder: Any, values: Any, steps: Any, lead: int, taps: Any, sizes: Any, known: Any, spread_model: Any
) -> None:
    """`values` start with the last sample before the block, and `steps` with the last differences.

    A tap is a lead, and how far back. `sizes` are the errors of the lead before, and become this one's.
    """
    predictor, recent, habits = known
    inputs, gain, clues = np.zeros(len(taps)), np.zeros(len(taps)), np.ones(_CLUES)
    start = steps.shape[1] - len(sizes)
    for at in range(len(sizes)):
        step = 0.0
        for tap in range(len(taps)):
            inputs[tap] = steps[taps[tap, 0], start + at - taps[tap, 1]]
            step += predictor[0][tap] * inputs[tap]
        step = min(max(step, -65535.0), 65535.0)
        # Errors are large after large errors, on steep slopes, and where the lead before had large ones.
        usual = recent[2] + _FLOOR
        clues[1] = math.log(usual)
        ahead = (sizes[min(at + 1, len(sizes) - 1)] + sizes[min(at + 2, len(sizes) - 1)]) / 2
        slopes = abs(step) + abs(inputs[0]) + abs(inputs[1])
        for clue, size in enumerate((recent[0], recent[1], recent[3], slopes)):
            clues[2 + clue] = math.log(size / usual + 0.3)
        for clue, size in enumerate((sizes[at], ahead, recent[4])):
            clues[6 + clue] = math.log(size + 0.5)
        spread = _spread(spread_model, clues)
        values[at + 1] = code_sample(coder, values[at + 1], values[at] + step, spread, values[at], habits)
        steps[lead, start + at] = values[at + 1] - values[at]
        error = steps[lead, start + at] - step
        _learn_spread(spread_model, clues, abs(error) / spread)
        _learn_to_predict(predictor, inputs, gain, error, 2 * spread * spread + error * error / 4)
        for mean, span in enumerate((1.5, 5.0, 20.0, 150.0)):
            recent[mean] += (abs(error) - recent[mean]) / span
        recent[4] += (sizes[at] - recent[4]) / 4
        sizes[at] = abs(error) / usual


def _new_lead(taps: int) -> tuple[Any, Any, Any]:
    """Its predictor, running means of its errors and of the lead before's, and its habits."""
    return (np.zeros(taps), 0.1 * np.eye(taps)), np.full(5, 2.0), new_habits()


def _new_spread_model() -> Any:
    return np.array([[-0.6, 1, 0.1, 0.3, 0.1, 0.05, 0, 0, 0], np.ones(_CLUES)])


def _predicted(stream: Stream, samples: Any, info: dict[str, Any]) -> Any:
    own, others, leads = OWN_PAST[info["kind"]], OTHERS_PAST[info["kind"]], samples.shape[1]
    if not info["start"]:
        _state.clear()
        _state.update(last=stream.row("first", 0, samples[0]), steps=np.zeros((leads, own), np.int64))
    values = np.ascontiguousarray(np.vstack([_state["last"], samples]).T, np.int64)
    steps, sizes = np.pad(_state["steps"], ((0, 0), (0, len(samples)))), np.ones(len(samples))
    for lead in range(leads):
        taps = [(lead, back) for back in range(1, own + 1)]
        taps += [(other, back) for other in range(lead) for back in range(others + 1)]
        if lead not in _state:
            _state[lead] = _new_lead(len(taps))
        spread_model = _learned.setdefault(lead, _new_spread_model())
        _code_lead(stream.coder, values[lead], steps, lead, np.array(taps), sizes, _state[lead], spread_model)
    _state.update(last=values[:, -1], steps=steps[:, -own:])
    return values[:, 1:].T


def _lattice(lead: Any) -> int:
    """Some publishers scale a coarse recorder's integers and round them, so that most values never occur."""
    values = np.unique(lead).astype(float)
    some = values[:: len(values) // 20 + 1]
    steps = LATTICES[:, None] / 100
    candidates = LATTICES[(np.rint(np.rint(some / steps) * steps) == some).all(1)]
    return int(
        next(
            each
            for each in candidates
            if (np.rint(np.rint(values / (each / 100)) * (each / 100)) == values).all()
        )
    )


def transfer(stream: Stream, samples: Any, info: dict[str, Any]) -> Any:
    """Write `samples`, or read them in place of these zeros."""
    if info["kind"] == "live":  # a block is too short to show a lattice
        return _predicted(stream, samples, info)
    lattices = np.diff([*map(_lattice, samples.T)], prepend=100)
    steps = (100 + stream.row("lattice", 0, lattices).cumsum()) / 100
    return np.rint(_predicted(stream, np.rint(samples / steps).astype(np.int64), info) * steps)
