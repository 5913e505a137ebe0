"""The one reader of the CSV tables that users write.

The host loads this very file, so its imports of the runtime are relative.
"""

import csv
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import webencodings

from ..faults import Fault
from ..subjects import subject_key
from .cells import identifier, refuse_rounded_ids

MAX_TABLE_BYTES = 64 << 20
MAX_RECORDS_BYTES = 4 << 20  # a part's records are copied into its image's task.json
MAX_TITLE_ROWS = 20
_DELIMITERS = ",;\t|"
_SUBJECT_COLUMN = re.compile(
    r"(subject|subj|patient|pat|participant|person)[ _.-]*(id|identifier|no\.?|nr\.?|num|number|code|#)?"
    r"|pid|mrn"
)
_NOTHING = re.compile(r"[-\u2013\u2014]*")
_UNIT = re.compile(
    rf"{_NOTHING.pattern}|\(.*\)|\[.*\]|units?|n/a|none|text|string|id|%|years?|yrs?|m?s|mv|hz|bpm|kg|cm",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Row:
    line: int  # in the file, for messages
    cells: dict[str, str]  # by lower-case column name, without the space around them
    subject: str  # from the column of subjects, or else the row's key


def read_records(path: Path) -> list[dict[str, str]]:
    """A part's records: each row's cells, which include `name`, and its `subject`."""
    return [row.cells | {"subject": row.subject} for row in read_table(path, "name", limit=MAX_RECORDS_BYTES)]


def names_subjects(row: Row) -> bool:
    return any(map(_SUBJECT_COLUMN.fullmatch, row.cells))


def read_table(
    path: Path,
    key: str,
    required: Sequence[str] = (),
    *,
    subject: str = "subject",
    limit: int = MAX_TABLE_BYTES,
    errors: str = "strict",
) -> list[Row]:
    """The rows of a table, without its title rows, empty rows, row of units and last row of totals.

    Args:
        key: The column that names each row, once within each value of a column `source`.
        required: Further columns that must be there.
        subject: The column of subjects. If the table lacks it, one such as `patient_id` serves.
        limit: The largest file to read, in bytes.
        errors: What to do with bytes that are not UTF-8, as for `bytes.decode`.
    """
    key, subject = key.lower(), subject.lower()
    (_, header), *body = _parse(path, _lines(path, limit, errors), key)
    columns = [name.lower() for name in header]
    if lacking := [name for name in required if name.lower() not in columns]:
        raise Fault(f"{path} has no column `{lacking[0]}`. It needs {', '.join([key, *required])}.")
    if body and all(_UNIT.fullmatch(cell) for cell in body[0][1]):
        del body[0]
    if body and re.fullmatch(r"(grand )?(totals?|sum):?", body[-1][1][0], re.IGNORECASE):
        del body[-1]
    table = {line: _cells(path, line, columns, cells, key) for line, cells in body if cells != header}
    if not table:
        raise Fault(f"{path} has only its header. Add a row for each record.")
    column = subject if subject in columns else _subject_column(path, list(table.values()), subject)
    refuse_rounded_ids(f"{path}", column, {line: cells.get(column, "") for line, cells in table.items()})
    rows, first_line, spelling = [], dict[object, int](), dict[object, str]()
    for line, cells in table.items():
        source, place = cells.get("source"), f"{path}, line {line}"
        if (first := first_line.setdefault((source, cells[key]), line)) != line:
            raise Fault(
                f"{path}, line {line}: {cells[key]} stands twice, also in line {first}. Keep one row."
            )
        written = identifier(cells.get(column, ""), f"{place}: {column}")
        named = spelling.setdefault((source, subject_key(written)), written) if written else cells[key]
        rows.append(Row(line, cells, named))
    return rows


def _lines(path: Path, limit: int, errors: str) -> dict[int, str]:
    """The lines that hold anything, by their number."""
    if not path.is_file():
        raise Fault(f"There is no file {path}. Check the path, or create the file.")
    if path.stat().st_size > limit:
        raise Fault(f"{path} is larger than the limit of {limit >> 10} KiB. Make it smaller.")
    try:
        text, _ = webencodings.decode(path.read_bytes(), "utf-8", errors)
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise Fault(f"{path}, line {line}: this is not UTF-8 text. Save it as CSV in UTF-8.") from error
    return {number: f"{line}\n" for number, line in enumerate(text.splitlines(), 1) if line.strip(",;\t ")}


def _parse(path: Path, lines: dict[int, str], key: str) -> Iterator[tuple[int, list[str]]]:
    """The header and each row after it, with the line where it starts."""
    numbers, texts = list(lines), [*lines.values(), "\n"]
    try:
        start, delimiter = _find_header(path, texts, key)
        reader = csv.reader(texts[start:], delimiter=delimiter, skipinitialspace=True)
        at = start
        for cells in reader:
            if cells and start + reader.line_num == len(texts):  # it took in the empty last line
                raise Fault(f"{path}, line {numbers[at]}: a quote is never closed. Check its quotes.")
            if any(stripped := [cell.strip() for cell in cells]):
                yield numbers[at], stripped
            at = start + reader.line_num
    except csv.Error as error:
        raise Fault(f"{path} is not valid CSV: {error}. Check its quotes.") from error


def _find_header(path: Path, texts: list[str], key: str) -> tuple[int, str]:
    """The first line that names the key's column, and its delimiter."""

    def names_key(start: int, delimiter: str) -> bool:
        cells = next(csv.reader(texts[start:], delimiter=delimiter, skipinitialspace=True))
        return key in (cell.strip().lower() for cell in cells)

    for start, text in enumerate(texts[: MAX_TITLE_ROWS + 1]):
        if possible := "".join(delimiter for delimiter in _DELIMITERS if names_key(start, delimiter)):
            try:
                return start, csv.Sniffer().sniff(text, possible).delimiter
            except csv.Error:  # a single column shows no delimiter
                return start, possible[0]
    raise Fault(f"{path} has no column `{key}`. Its first line must name the columns, between commas.")


def _cells(path: Path, line: int, columns: list[str], row: list[str], key: str) -> dict[str, str]:
    named = [(column, cell) for column, cell in zip(columns, row, strict=False) if column]
    cells = dict(named)
    if any(row[len(columns) :]) or any(columns[len(row) :]) or _NOTHING.fullmatch(cells[key]):
        raise Fault(
            f"{path}, line {line}: the row {row!s:.200} needs a {key} and {len(columns)} cells. Correct it, "
            "and put quotes around a cell that holds the delimiter."
        )
    if twice := [column for column, cell in named if cells[column] != cell]:
        raise Fault(f"{path} has two columns `{twice[0]}`, which differ in line {line}. Rename one.")
    return cells


def _subject_column(path: Path, table: list[dict[str, str]], wanted: str) -> str:
    found = [column for column in table[0] if _SUBJECT_COLUMN.fullmatch(column)]
    if len({tuple(cells[column] for cells in table) for column in found}) > 1:
        raise Fault(
            f"{path}: either of `{found[0]}` and `{found[1]}` could name the patients. "
            f"Call the right column `{wanted}`."
        )
    return found[0] if found else wanted
