"""The wfdb library, which is slow to import and so is imported only where a record is read."""

from typing import Any

from runtime.startup import importing

with importing():
    import wfdb
    from pandas import DataFrame  # type: ignore[import-untyped]
    from wfdb.io import _header, annotation

__all__ = ["wfdb"]


class _RememberedCells:
    def __init__(self, table: DataFrame) -> None:
        self._table = table
        self._cells = {(row, column): table.loc[row, column] for row in table.index for column in table}

    def __getitem__(self, key: object) -> object:
        cell = isinstance(key, tuple) and all(isinstance(part, str) for part in key)
        return self._cells[key] if cell else self._table.loc[key]  # type: ignore[index]


# wfdb asks pandas for a cell of this constant table twice for each field of a header, which is most of the
# time that a 12-lead record takes to read. The answers are the same; they are only looked up once.
class _SignalSpecs(DataFrame):  # type: ignore[misc]
    loc = _RememberedCells(_header.SIGNAL_SPECS)


_header.SIGNAL_SPECS = _SignalSpecs(_header.SIGNAL_SPECS)
_SKIP = 59  # the code of a gap that is too long for an annotation's ten bits of time
_own_core_fields = annotation.proc_core_fields


def _core_fields(pairs: Any, at: int) -> Any:
    """wfdb's step for each annotation, in Python's integers. NumPy's take half of the time of a file."""
    high = pairs.item(at, 1)
    if high >> 2 == _SKIP:
        return _own_core_fields(pairs, at)
    return pairs.item(at, 0) + 256 * (high & 3), high >> 2, at + 1


annotation.proc_core_fields = _core_fields
