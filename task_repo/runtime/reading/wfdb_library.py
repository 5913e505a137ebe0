"""The wfdb library, which is slow to import and so is imported only where a record is read."""

from runtime.startup import importing

with importing():
    import wfdb
    from pandas import DataFrame  # type: ignore[import-untyped]
    from wfdb.io import _header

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
# This reaches into wfdb, whose version is therefore fixed exactly.
class _SignalSpecs(DataFrame):  # type: ignore[misc]
    loc = _RememberedCells(_header.SIGNAL_SPECS)


_header.SIGNAL_SPECS = _SignalSpecs(_header.SIGNAL_SPECS)
