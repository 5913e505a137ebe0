"""An adaptive arithmetic coder for rows of integers. The same calls write a stream and read it.

Each integer is a few binary decisions about its size. A small logistic model, learned as the group goes by,
gives each decision's probability from the sizes of its neighbours and from the caller's hints.
"""

import math
from typing import Any

import numba
import numpy as np

HINTS = 5
_FEATURES = 6 + HINTS
_STAGES = 6  # decisions with weights of their own: four of the size's exponent, and two of its leading digit
_LEARNING_RATE = 0.12
_FLOOR = 0.15  # added to a size before its logarithm is taken


@numba.njit
def code_bit(state: Any, buffer: Any, writing: bool, bit: int, one: float) -> int:
    """`state` is the range's two ends, the reader's window and the place in `buffer`. `one` is P(bit = 1)."""
    middle = state[0] + ((state[1] - state[0]) * int(1 + 65534 * one) >> 16)
    if not writing:
        bit = 1 if state[2] <= middle else 0
    state[bit] = middle + 1 - bit
    while state[0] >> 24 == state[1] >> 24:
        if writing:
            buffer[state[3]] = state[0] >> 24
        else:
            state[2] = (state[2] & 0xFFFFFF) << 8 | (buffer[state[3]] if state[3] < len(buffer) else 0)
        state[0], state[1] = (state[0] & 0xFFFFFF) << 8, (state[1] & 0xFFFFFF) << 8 | 255
        state[3] += 1
    return bit


@numba.njit
def _decide(state: Any, buffer: Any, writing: bool, bit: int, model: Any, features: Any, shift: float) -> int:
    """`model` holds the weights, and the sums of their squared gradients. The first feature is a constant."""
    total = model[0, 0]
    for at in range(1, _FEATURES):
        total += model[0, at] * (features[at] - shift)
    one = 1 / (1 + math.exp(-min(max(total, -12.0), 12.0)))
    bit = int(code_bit(state, buffer, writing, bit, one))
    if abs(bit - one) > 0.002:
        for at in range(_FEATURES):
            gradient = (bit - one) * (features[at] - shift if at else 1.0)
            model[1, at] += gradient * gradient
            model[0, at] += _LEARNING_RATE * gradient / math.sqrt(model[1, at])
    return bit


@numba.njit
def _row(state: Any, buffer: Any, writing: bool, values: Any, hints: Any, models: Any, recent: Any) -> None:
    """`recent` holds the last two sizes, and three running means of them."""
    features = np.zeros(_FEATURES)
    for at in range(len(values)):
        for feature in range(5):
            features[1 + feature] = math.log(recent[feature] + _FLOOR)
        for hint in range(HINTS):
            features[6 + hint] = hints[at, hint] if hint < hints.shape[1] else features[4]
        size, digits = abs(values[at]), np.int64(0)
        while _decide(
            state, buffer, writing, int(size >> digits > 0), models[min(digits, 3)], features, 0.69 * digits
        ):
            digits += 1
        read = np.int64(digits > 0)
        for digit in range(digits - 2, -1, -1):
            bit = size >> digit & 1
            if digit == digits - 2:
                bit = _decide(state, buffer, writing, bit, models[4 + min(digit, 1)], features, 0.69 * digits)
            else:
                bit = code_bit(state, buffer, writing, bit, 0.5)
            read = 2 * read + bit
        values[at] = -read if read and code_bit(state, buffer, writing, int(values[at] < 0), 0.5) else read
        recent[0], recent[1] = read, recent[0]
        for mean in range(3):
            recent[2 + mean] += (read - recent[2 + mean]) / (3.0 * 5**mean)


# What the group has taught so far: by a row's kind, and by its kind and channel.
_models: dict[object, Any] = {}
_recent: dict[object, Any] = {}


def _new_model() -> Any:
    model = np.zeros((_STAGES, 2, _FEATURES))
    model[:4, 0, 0], model[:4, 0, 1:], model[4:, 0, 0], model[:, 1] = 0.6, 0.2, -0.4, 0.5
    return model


class Stream:
    """With `data`, a reader of those bytes. Without, a writer with room for `size` integers."""

    def __init__(self, size: int, data: bytes | None = None) -> None:
        self.writing = data is None
        self._buffer = np.zeros(32 * size + 1024, np.uint8) if data is None else np.array([*data], np.uint8)
        window = int.from_bytes((data or b"")[:4].ljust(4, b"\0"))
        self._state = np.array([0, 2**32 - 1, window, 0 if self.writing else 4])

    @property
    def coder(self) -> tuple[Any, Any, bool]:
        """The first arguments of `code_bit`, for compiled code with a model of its own."""
        return self._state, self._buffer, self.writing

    def row(self, kind: object, channel: int, values: Any, sizes: Any = ()) -> Any:
        """Gives the row. A reader passes zeros of its length. `sizes` are rows that hint at its own."""
        values = np.array(values, np.int64)
        hints = np.ascontiguousarray(
            np.log(np.array(sizes, float).reshape(len(sizes), len(values)) + _FLOOR).T
        )
        if kind not in _models:
            _models[kind] = _new_model()
        recent = _recent.setdefault((kind, channel), np.ones(5))
        _row(self._state, self._buffer, self.writing, values, hints, _models[kind], recent)
        return values

    def number(self, kind: str, channel: int, value: int) -> int:
        return int(self.row(kind, channel, [value])[0])

    def finish(self) -> bytes:
        """With the fewest bytes that stay in the range when zeros follow them."""
        low, high, _, length = map(int, self._state)
        ends = (-(-low >> bits) << bits for bits in (32, 24, 16, 8, 0))
        return (
            self._buffer[:length].tobytes() + next(end for end in ends if end <= high).to_bytes(4)
        ).rstrip(b"\0")
