"""Without loss: each sample is predicted from its past and the other leads, by recursive least squares."""

from typing import Any

import numba
import numpy as np
from integers import Stream
from wavelets import around

OWN_PAST = {"resting": 16, "holter": 24, "live": 24}
OTHERS_PAST = {"resting": 1, "holter": 5, "live": 5}
FORGETTING = 0.9995
LATTICES = np.arange(1000, 99, -1)  # in hundredths of a unit, the coarsest first

# For the recording that is under way: each lead's predictor, and the last samples.
_state: dict[str, Any] = {}


@numba.njit(fastmath=True)
def _run(
    steps: Any, lead: int, start: int, taps: Any, residuals: Any, writing: bool, weights: Any, inverse: Any
) -> None:
    """Fills in `residuals` from the lead's `steps`, or the reverse. A tap is a lead, and how far back."""
    count, level = len(taps), 4.0
    inputs, gain = np.zeros(count), np.zeros(count)
    for at in range(start, steps.shape[1]):
        expected = 0.0
        for tap in range(count):
            inputs[tap] = steps[taps[tap, 0], at - taps[tap, 1]]
            expected += weights[tap] * inputs[tap]
        guess = round(min(max(expected, -65535.0), 65535.0))
        if writing:
            residuals[at - start] = steps[lead, at] - guess
        else:
            steps[lead, at] = residuals[at - start] + guess
        error = steps[lead, at] - expected
        level += (min(error * error, 1e9) - level) / 8
        total, trace = level + 0.1, 0.0  # a sample counts for less where errors are large
        for row in range(count):
            product = 0.0
            for tap in range(count):
                product += inverse[row, tap] * inputs[tap]
            gain[row], total, trace = product, total + product * inputs[row], trace + inverse[row, row]
        if total < 0.05:  # rounding has spoilt the matrix
            continue
        keep = 1 / FORGETTING if trace < count else 1.0  # a flat signal would else blow it up
        share = 1 / total
        for row in range(count):
            weights[row] += gain[row] * error * share
            for tap in range(count):
                inverse[row, tap] = (inverse[row, tap] - gain[row] * gain[tap] * share) * keep


def _predicted(stream: Stream, samples: Any, info: dict[str, Any]) -> Any:
    own, others, leads = OWN_PAST[info["kind"]], OTHERS_PAST[info["kind"]], samples.shape[1]
    if not info["start"]:
        _state.clear()
        _state.update(last=stream.row("first", 0, samples[0]), steps=np.zeros((leads, own), np.int64))
    steps = np.hstack([_state["steps"], np.diff(samples.T.astype(np.int64), prepend=_state["last"][:, None])])
    steps, sizes = np.ascontiguousarray(steps), list[Any]()
    for lead in range(leads):
        taps = [(lead, back) for back in range(1, own + 1)]
        taps += [(other, back) for other in range(lead) for back in range(others + 1)]
        predictor = _state.setdefault(f"{lead}", (np.zeros(len(taps)), 0.1 * np.eye(len(taps))))
        residuals = np.zeros(len(samples), np.int64)
        if stream.writing:
            _run(steps, lead, own, np.array(taps), residuals, True, *predictor)
        residuals = stream.row(("residual", lead), lead, residuals, sizes[:4])
        if not stream.writing:
            _run(steps, lead, own, np.array(taps), residuals, False, *predictor)
        sizes = [np.abs(residuals), around(np.abs(residuals)), *sizes]
    decoded = _state["last"] + steps[:, own:].T.cumsum(0)
    _state.update(last=decoded[-1], steps=steps[:, -own:])
    return decoded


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
