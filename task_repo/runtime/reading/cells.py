"""What a table's cell says, once a spreadsheet or a statistics program has saved it."""

import ast
import math
import re
from collections.abc import Collection, Mapping
from decimal import Decimal

from ..faults import Fault
from ..subjects import subject_key

SPREADSHEET_DIGITS = 15  # it writes zeros for any further ones
_LEAST_ROUNDED = 4  # long ids that all end in 0; fewer could be chance

_MISSING = re.compile(
    r"|[-\u2013\u2014]+|\?+|\.[a-z]?|#?n/?a|n\.a\.|<na>|na[nt]|\(?null\)?|\\n|none|unknown|missing"
)
_MISSING_ID = re.compile(r"-(1|9+)(\.0+)?")
_SCIENTIFIC = re.compile(r"(?P<digits>\d(?:[.,]\d+)?)(?P<e>[eE])\+(?P<exponent>\d{1,3})")
_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
_OVERWRITTEN = re.compile(rf"#+|#[a-z/0]+[!?]|\d\d?[-. ]+{_MONTH}(-\d+)?|{_MONTH}[- ]\d\d")
_DECIMAL_COMMA = re.compile(r"[+-]?(0,\d+|\d+,(\d{1,2}|\d{4,}))")  # 1,234 could also be a thousand
_MAYBE_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}\.\d{3}")
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?")
_GROUPED_DIGITS = re.compile(r"\d{1,3}([,.]\d{3}){3,}")
_AS_TEXT = "Export the table again from its origin, with that column as text."


def is_missing(cell: str) -> bool:
    return bool(_MISSING.fullmatch(cell.lower()))


def identifier(cell: str, place: str) -> str:
    """A subject's id, or "" where the cell marks it as missing. One that has lost digits is refused.

    >>> [identifier(cell, "") for cell in ("p7", "NA", "1e+05", "4.1005e+04")]
    ['p7', '', '100000', '41005']
    """
    if is_missing(cell) or _MISSING_ID.fullmatch(cell):
        return ""
    if found := _SCIENTIFIC.fullmatch(cell):
        digits, exponent = re.sub(r"\D", "", found["digits"]), int(found["exponent"])
        round_in_r = len(digits) == 1 and found["e"] == "e" and exponent < SPREADSHEET_DIGITS
        if len(digits) > exponent or round_in_r:
            return f"{Decimal(cell.replace(',', '.')).normalize():f}"
    if found or _OVERWRITTEN.fullmatch(cell.lower()):
        raise Fault(
            f"{place} is {cell!r:.40}: a spreadsheet has rewritten it, so patients could merge. {_AS_TEXT}"
        )
    return cell


def refuse_rounded_ids(table: str, column: str, cells: Mapping[int, str]) -> None:
    """`cells` are by their line."""
    long = {line: cell for line, cell in cells.items() if len(cell) > SPREADSHEET_DIGITS and cell.isdecimal()}
    if len(long) >= _LEAST_ROUNDED and not any(
        cell[SPREADSHEET_DIGITS:].strip("0") for cell in long.values()
    ):
        line, cell = next(iter(long.items()))
        raise Fault(
            f"{table}, line {line}: {column} is {cell!r:.40}, and every such id ends in zeros: a spreadsheet "
            f"keeps only {SPREADSHEET_DIGITS} digits, so patients could merge. {_AS_TEXT}"
        )


def number(cell: str) -> float:
    """NaN for what is not clearly a number.

    >>> number("56,5"), number("1,234")
    (56.5, nan)
    """
    text = cell.lower().replace("\u2212", "-")
    text = text.replace(",", ".") if _DECIMAL_COMMA.fullmatch(text) else text
    return float(text) if _NUMBER.fullmatch(text) else math.nan


def refuse_mixed_marks(column: str, cells: Mapping[str, str]) -> None:
    """Beside a decimal comma, a point before three digits may mark thousands. `cells` are by their place."""
    comma = next((cell for cell in cells.values() if _DECIMAL_COMMA.fullmatch(cell)), None)
    for place, cell in cells.items() if comma else ():
        if _MAYBE_THOUSANDS.fullmatch(cell):
            raise Fault(
                f"{place}: {column} is {cell!r}, beside {comma!r:.40}, so its point could mark thousands or "
                "decimals. Save the column without a mark for thousands, and with one kind of decimal mark."
            )


def codes(cell: str, wanted: Collection[str], place: str) -> dict[str, float]:
    """A list of codes, in the form that `subject_key` gives. Each has its likelihood, or else infinity.

    >>> codes("{'NORM': 100.0, 'SR': 0.0}", ["SR"], ""), codes("164889003, 59118001", ["59118001"], "")
    ({'norm': 100.0, 'sr': 0.0}, {'164889003': inf, '59118001': inf})
    """
    if cell.startswith("{") and ":" in cell:
        try:
            return {subject_key(str(code)): float(value) for code, value in ast.literal_eval(cell).items()}
        except (ValueError, SyntaxError, TypeError, AttributeError, RecursionError, MemoryError):
            raise Fault(f"{place} is {cell!r:.60}. Give each code a number, as in {{'NORM': 100}}.") from None
    if _SCIENTIFIC.fullmatch(cell) or (_GROUPED_DIGITS.fullmatch(cell) and max(map(len, wanted)) > 3):
        raise Fault(f"{place} is {cell!r:.40}: a spreadsheet has taken its codes for one number. {_AS_TEXT}")
    spaces = "" if any(" " in code for code in wanted) else r"\s"
    listed = (code.strip() for code in re.split(rf"""[,;|+\n'"\[\]{{}}{spaces}]""", cell))
    return {subject_key(code): math.inf for code in listed if code}
