"""How a table's cells give the targets."""

import math
import re
from collections.abc import Mapping

from kits.recordings.keys import CodeColumn
from kits.recordings.targets import Targets
from runtime.faults import Fault
from runtime.reading import cells as written
from runtime.subjects import subject_key

Cells = Mapping[str, str]  # one row's, by lower-case column

_WORDS = {"true": 1.0, "yes": 1.0, "y": 1.0, "false": 0.0, "no": 0.0, "n": 0.0}


def _meaning(cell: str) -> str | float:
    """`300`, `300.0` and `300,0` are one value, and so are `F` and `f`."""
    return cell.lower() if math.isnan(number := written.number(cell)) else number


class TargetCells:
    """A whole table's rows, by their place. Some cells are clear only in the light of their column."""

    def __init__(self, targets: Targets, rows: Mapping[str, Cells]) -> None:
        self._targets, self._rows, self._listed = targets, rows, targets.keys.code_column
        self._values = {_meaning(str(cell)): value for cell, value in targets.keys.values.items()}
        self._columns = [self._listed.name] if self._listed else targets.columns
        for column in self._columns:
            self._require(column)
            written.refuse_mixed_marks(column, {place: row[column.lower()] for place, row in rows.items()})

    def _require(self, column: str) -> None:
        if not self._rows or column.lower() in (first := next(iter(self._rows.values()))):
            return
        fix = (
            f"Its columns are {', '.join(first):.300}. Name one of them, or another `table` in the protocol."
        )
        word = re.compile(rf"(?<!\w){re.escape(column)}(?!\w)", re.IGNORECASE)
        if holder := next(
            (name for row in self._rows.values() for name in row if word.search(row[name])), None
        ):
            fix = f"For a code in its column {holder}, add `code_column: {{name: {holder}}}` to the protocol."
        raise Fault(f"{next(iter(self._rows)).partition(', line ')[0]} has no column `{column}`. {fix}")

    def unused_values(self) -> list[str]:
        """The keys of `protocol.values` that no cell has."""
        found = {_meaning(row[column.lower()]) for row in self._rows.values() for column in self._columns}
        return [cell for cell in map(str, self._targets.keys.values) if _meaning(cell) not in found]

    def read(self, place: str) -> list[float]:
        """NaN where the row says that a target is unknown."""
        if self._listed:
            return self._labels(self._listed, place)
        return [self._number(column, place) for column in self._columns]

    def _labels(self, column: CodeColumn, place: str) -> list[float]:
        wanted = [[*map(str, column.codes.get(name, [name]))] for name in self._targets.columns]
        if written.is_missing(cell := self._rows[place][column.name.lower()]):
            return [math.nan] * len(wanted)
        found = written.codes(cell, [code for own in wanted for code in own], f"{place}: {column.name}")
        return [
            float(any(found.get(subject_key(code), -math.inf) >= column.at_least for code in own))
            for own in wanted
        ]

    def _number(self, column: str, place: str) -> float:
        cell, regression = self._rows[place][column.lower()], self._targets.kind == "regression"
        meaning = _meaning(cell)
        if meaning in self._values:
            if (mapped := self._values[meaning]) is None:
                return math.nan
            number = float(mapped)
        elif written.is_missing(cell):
            return math.nan
        else:
            number = (
                meaning
                if isinstance(meaning, float)
                else math.nan
                if regression
                else _WORDS.get(meaning, math.nan)
            )
        if not math.isfinite(number) or not (regression or number in (0, 1)):
            raise Fault(
                f"{place}: {column} is {cell!r:.40}. Make it "
                f"{'a number such as 1234.5' if regression else '0 or 1'}, "
                "or say what it stands for under protocol.values. For a list of codes, use "
                "protocol.code_column."
            )
        return number
