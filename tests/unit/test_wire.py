import io
import json
import struct
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from runtime.running.wire import Message, WireError, decode, encode

LIMIT = 1 << 16
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=5) | st.sampled_from(["<f8", "|u1", "|O"]),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.text(max_size=3), inner, max_size=3),
)
ARRAYS = arrays(st.sampled_from(["?", "u1", "<i8", "<f2", "<f8"]), array_shapes(min_dims=0, min_side=0))


def read(data, limit=LIMIT):
    stream = io.BytesIO(data)

    def fill(buffer):
        if stream.readinto(buffer) != len(buffer):
            raise WireError("cut off")

    return decode(fill, limit)


def framed(header):
    return struct.pack("<4sI", b"ECG1", len(header)) + header


def assert_refused_or_small(data):
    tracemalloc.start()
    try:
        assert sum(array.nbytes for array in read(data).arrays.values()) <= LIMIT
    except WireError:
        pass
    finally:
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert peak < 1 << 20


@given(st.dictionaries(st.text(), JSON, max_size=3), st.dictionaries(st.text(), ARRAYS, max_size=3))
def test_messages_come_through_unchanged(fields, sent):
    sent = {name: array.T for name, array in sent.items()}
    message = read(b"".join(encode(Message("kind", fields, sent))))
    assert (message.kind, message.fields, list(message.arrays)) == ("kind", fields, list(sent))
    for name, array in sent.items():
        np.testing.assert_array_equal(message.arrays[name], array, strict=True)


@given(
    st.lists(st.tuples(JSON, JSON, st.lists(st.integers(-1, 1 << 70) | JSON, max_size=9)), max_size=3) | JSON
)
def test_any_header_is_refused_or_small(layout):
    assert_refused_or_small(framed(json.dumps(["kind", {}, layout]).encode()) + bytes(LIMIT))


@given(st.lists(st.tuples(st.integers(0, 90), st.integers(0, 255)), max_size=4), st.integers(0, 100))
def test_any_damage_is_refused_or_small(changes, length):
    data = bytearray(b"".join(encode(Message("kind", {}, {"a": np.arange(10.0)}))))
    for at, value in changes:
        data[at] = value
    assert_refused_or_small(bytes(data[: length + 40]))


@pytest.mark.parametrize(
    "header",
    [
        b'["k", {}, [["a", "<f8", [8193]]]]',
        b'["k", {}, [["a", "<f8", [0, 9223372036854775807]]]]',
        b'["k", {}, [["a", "<f8", [-1]]]]',
        b'["k", {}, [["a", "<f8", [true]]]]',
        b'["k", {}, [["a", "|O", [1]]]]',
        b'["k", {}, [["a", "|u1", [1]], ["a", "|u1", [1]]]]',
        b'["k", {"x": NaN}, []]',
        b"[" * 100_000,
        b"9" * 100_000,
    ],
    ids=range(9),
)
def test_bad_headers_are_refused(header):
    with pytest.raises(WireError):
        read(framed(header) + bytes(2 * LIMIT))


def test_nothing_is_sent_of_a_message_with_objects():
    with pytest.raises(WireError, match="'b'"):
        next(encode(Message("kind", {}, {"a": np.zeros(1), "b": np.array([None])})))
