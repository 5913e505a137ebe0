"""Notices hospitals that send a row for each recording. It only flags: rows can be hidden from any check."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from runtime.running.wire import Arrays

Array = NDArray[Any]

ENOUGH_HOSPITALS = 3  # an honest array could fit the sizes of one or two by chance
EDGE_COLUMNS = 32  # of a wide row, only so many at each end are looked at
MIN_POSITIVES = 3  # of a label, and as many negatives, for its column to be told from any other


def _rows_along(array: Array, axis: int, limit: int) -> Array:
    rows = np.moveaxis(array, axis, 0)[:limit]
    rows = rows.reshape(len(rows), -1)
    if rows.shape[1] > 2 * EDGE_COLUMNS:
        rows = np.hstack([rows[:, :EDGE_COLUMNS], rows[:, -EDGE_COLUMNS:]])
    return rows.astype(np.float64)


def _holds_a_label(rows: Array, labels: Array) -> bool:
    telling = np.minimum(labels.sum(0), (labels == 0).sum(0)) >= MIN_POSITIVES
    columns = {column.tobytes() for column in rows[: len(labels)].T}
    return any(label.tobytes() in columns for label in labels.T[telling].astype(np.float64))


def _step(rows: Array) -> int:
    """How many rows come before the sharpest change in their level or spread, as where padding begins."""
    rows = rows / (np.abs(rows).max(0) + 1e-300)
    traits = np.hstack([rows, np.abs(rows - np.median(rows, axis=0))])
    sums = np.cumsum((traits - traits.mean(0)) / (traits.std(0) + 1e-12), axis=0)[:-1]
    before = np.arange(1, len(rows))
    return int(np.argmax((sums**2).sum(1) / (before * (len(rows) - before)))) + 1


def _one_for_each(rows: Array, labels: Array) -> bool:
    size = len(labels)
    if len(rows) <= size:
        return len(rows) == size
    distinct = len({row.tobytes() for row in rows})  # padding of one value adds one, and repeats add none
    return (
        (size <= distinct <= size + 1 and distinct < len(rows))
        or _step(rows) == size
        or _holds_a_label(rows, labels)
    )


class RowWatch:
    """Is shown each round's updates, by hospital. `flags` is for maintainers."""

    def __init__(self, labels: Mapping[str, Array]) -> None:
        self._labels = labels
        sizes = sorted(map(len, labels.values()))
        self._enough = min(ENOUGH_HOSPITALS, len(sizes))
        self._shortest = max(2, sizes[self._enough - 1])
        self._limit = 2 * sizes[-1]  # rows looked at, so that a large model costs little
        self.flags: list[dict[str, str]] = []

    def _senders(self, updates: Mapping[str, Arrays], name: str, axis: int) -> list[str]:
        return [
            hospital
            for hospital, update in updates.items()
            if _one_for_each(_rows_along(update[name], axis, self._limit), self._labels[hospital])
        ]

    def __call__(self, number: int, updates: Mapping[str, Arrays]) -> None:
        for name, array in next(iter(updates.values())).items():  # all have the same names and shapes
            for axis, length in enumerate(array.shape):
                if self.flags or length < self._shortest or not array.size:
                    continue
                if len(senders := self._senders(updates, name, axis)) >= self._enough:
                    message = (
                        f"In round {number}, the array {name!r:.80} seems to hold a row for each recording "
                        f"of {', '.join(senders)}. The rules forbid that: read the source."
                    )
                    self.flags.append({"id": "rows_sent", "message": message})
