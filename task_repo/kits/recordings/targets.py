"""What a task asks for, from the `protocol` of its `task.yaml`, and how a table's cells give it."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from runtime.faults import Fault

KINDS = ("regression", "binary", "multi_label")
_UNKNOWN = ("", "na", "n/a", "nan", "null", "none", "unknown", "?", "-", "#n/a")
_WORDS = {"true": 1.0, "yes": 1.0, "y": 1.0, "false": 0.0, "no": 0.0, "n": 0.0}
_DECIMAL_COMMA = re.compile(r"[+-]?(0,\d+|\d+,(\d{1,2}|\d{4,}))")  # 1,234 could also be a thousand
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?")


@dataclass(frozen=True)
class Targets:
    kind: str
    columns: list[str]
    values: dict[str, float]  # words that stand for numbers, such as {female: 1, male: 0}
    threshold: float  # an answer from here up says yes, where a metric needs a decision

    @classmethod
    def of(cls, protocol: Mapping[str, Any]) -> "Targets":
        kind, columns = protocol.get("kind"), protocol.get("targets")
        if kind not in KINDS:
            raise Fault(f"task.yaml: protocol.kind is {kind!r}. Make it one of {', '.join(KINDS)}.")
        if not isinstance(columns, list) or not columns or (len(columns) > 1) != (kind == "multi_label"):
            wanted = "two or more columns" if kind == "multi_label" else "one column, such as [age]"
            raise Fault(f"task.yaml: protocol.targets is {columns!r}. For {kind}, list {wanted}.")
        values = {str(word).lower(): float(value) for word, value in protocol.get("values", {}).items()}
        return cls(kind, [*map(str, columns)], values, protocol.get("threshold", 0.5))

    @property
    def shape(self) -> tuple[int, ...]:
        """Of one recording's target, and of its answer."""
        return (len(self.columns),) if self.kind == "multi_label" else ()

    def read(self, cells: Mapping[str, str], place: str) -> list[float]:
        """NaN for a cell that says that the value is unknown."""
        return [self._number(cells, column, place) for column in self.columns]

    def _number(self, cells: Mapping[str, str], column: str, place: str) -> float:
        if column.lower() not in cells:
            raise Fault(f"{place} has no column `{column}`. Add it, or name a `table` in the protocol.")
        cell = cells[column.lower()].lower().replace("\u2212", "-")
        words = self.values if self.kind == "regression" else _WORDS | self.values
        if cell not in words and cell in _UNKNOWN:
            return math.nan
        text = cell.replace(",", ".") if _DECIMAL_COMMA.fullmatch(cell) else cell
        number = words.get(cell, float(text) if _NUMBER.fullmatch(text) else math.nan)
        if not math.isfinite(number) or (self.kind != "regression" and number not in (0, 1)):
            wanted = "a number such as 1234.5" if self.kind == "regression" else "0 or 1"
            raise Fault(
                f"{place}: {column} is {cells[column.lower()]!r:.40}. Make it {wanted}, "
                "or say what it stands for under protocol.values."
            )
        return number
