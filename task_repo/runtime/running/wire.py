"""Messages between evaluator and worker: a JSON header, then raw numbers.

Neither pickle nor `np.load` is safe on a worker's bytes: one runs code, the other allocates
whatever a header claims.
"""

import json
import math
import struct
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

Arrays = dict[str, NDArray[Any]]

MAX_HEADER_BYTES = 256 << 10
MAX_DIMENSIONS = 8
_PREFIX = struct.Struct("<4sI")
_MAGIC = b"ECG1"
_TYPES = {np.dtype(code).str for code in "?bBhHiIqQefd"}


class WireError(Exception):
    pass


@dataclass(frozen=True)
class Message:
    """What passes between evaluator and worker.

    Args:
        kind: In a request, the adapter's method to call.
        fields: Anything that JSON can hold, up to 256 KiB.
        arrays: NumPy arrays of bool, integers or floats, by name.

    >>> Message("predict", {"fs": 360}, {"signal": np.zeros((3600, 2), np.float32)}).kind
    'predict'
    """

    kind: str
    fields: dict[str, Any] = field(default_factory=dict)
    arrays: Arrays = field(default_factory=dict)


def _bytes_of(array: NDArray[Any]) -> memoryview:
    return np.ascontiguousarray(array).reshape(-1).view(np.uint8).data


def encode(message: Message) -> Iterator[memoryview]:
    """The message's buffers. Everything is checked before the first one is given."""
    for name, array in message.arrays.items():
        if array.dtype.str not in _TYPES:
            raise WireError(f"array {name!r} has the type {array.dtype}; use bool, an integer or a float")
    layout = [[name, array.dtype.str, array.shape] for name, array in message.arrays.items()]
    header = json.dumps([message.kind, message.fields, layout], allow_nan=False).encode()
    if len(header) > MAX_HEADER_BYTES:
        raise WireError(f"the names and shapes of one message may take {MAX_HEADER_BYTES} bytes")
    yield memoryview(_PREFIX.pack(_MAGIC, len(header)) + header)
    for array in message.arrays.values():
        yield _bytes_of(array)


def decode(fill: Callable[[memoryview], None], max_bytes: int) -> Message:
    """Read one message whose arrays take at most `max_bytes`. `fill` fills a buffer or raises."""
    prefix = bytearray(_PREFIX.size)
    fill(memoryview(prefix))
    magic, length = _PREFIX.unpack(prefix)
    if magic != _MAGIC or length > MAX_HEADER_BYTES:
        raise WireError("not a message")
    header = bytearray(length)
    fill(memoryview(header))
    match _parse_header(header):
        case [str(kind), dict(fields), list(layout)]:
            shapes = dict(map(_array_spec, layout))
        case _:
            raise WireError("the header has the wrong form")
    if len(shapes) != len(layout):
        raise WireError("two arrays have one name")
    size = sum(dtype.itemsize * math.prod(shape) for dtype, shape in shapes.values())
    if size > max_bytes:
        raise WireError(f"its arrays take {size} bytes, over the limit of {max_bytes}")
    arrays = {name: np.empty(shape, dtype) for name, (dtype, shape) in shapes.items()}
    for array in arrays.values():
        fill(_bytes_of(array))
    return Message(kind, fields, arrays)


def _parse_header(header: bytearray) -> object:
    try:
        return json.loads(header.decode(), parse_constant=_refuse_constant)
    except (ValueError, RecursionError) as error:
        raise WireError("the header is not JSON") from error


def _array_spec(entry: object) -> tuple[str, tuple[np.dtype[Any], list[int]]]:
    match entry:
        case [str(name), str(code), list(shape)] if (
            code in _TYPES
            and len(shape) <= MAX_DIMENSIONS
            and all(type(size) is int and size >= 0 for size in shape)
            # An empty array costs no bytes, but NumPy still refuses an absurd shape.
            and math.prod(max(size, 1) for size in shape) < 1 << 48
        ):
            return name, (np.dtype(code), shape)
    raise WireError("an array has an unknown type or an impossible shape")


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(name)
