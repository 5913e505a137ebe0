"""A leaderboard as LaTeX that fits an `article`: names wrap, and a table that is too large is split."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TypeVar

from ecg_edgebench.report.latex_text import PREAMBLE, UNBROKEN_EMS, ems, text
from ecg_edgebench.report.tables import Row, Table, tables_of
from ecg_edgebench.results.board import Leaderboard

# Widths are in ems of \footnotesize, and heights in its lines. These hold from 10 to 12 points.
LINE, PAGE = 38, 42
RANK, GAP = 3.3, 0.8
MAX_WRAPPED = 4  # lines of a name in its column
MAX_CAPTION = 30  # lines, beyond which the runs left out are listed after the table

Item = TypeVar("Item")


def _batches(items: Sequence[Item], size: Callable[[Item], float], room: float) -> list[list[Item]]:
    batches: list[list[Item]] = [[]]
    for item in items:
        if batches[-1] and sum(map(size, [*batches[-1], item])) > room:
            batches.append([])
        batches[-1].append(item)
    return batches


def _lines(plain: str, width: float) -> int:
    return math.ceil(1.25 * ems(plain) / width)  # lines are ragged


def _caption_lines(caption: str) -> float:
    return 1.25 * _lines(caption, LINE)  # its type is larger


def _name(row: Row) -> str:
    return row.name if isinstance(row.name, str) else row.name.label


def _title(table: Table, column: int) -> str:
    return str(table.shown[column].title).replace("_", " ")


def _figure(table: Table, row: Row, column: int) -> str:
    return table.cell(row, table.shown[column])


def _width(table: Table, column: int) -> float:
    """Of its figures, or of a word of its title."""
    words = (min(ems(word), UNBROKEN_EMS) for word in _title(table, column).split())
    return GAP + max([*words, *(ems(_figure(table, row, column).replace("-", "+")) for row in table.rows)])


@dataclass(frozen=True)
class _Layout:
    """Some of a table's columns. Names stand beside the figures, or above them where that is too narrow."""

    table: Table
    columns: list[int]

    @cached_property
    def _taken(self) -> float:
        return RANK * self.table.has_ranks + sum(_width(self.table, column) for column in self.columns)

    @property
    def _has_room(self) -> bool:
        return LINE - self._taken > UNBROKEN_EMS

    def _beside(self, row: Row) -> bool:
        return self._has_room and _lines(_name(row), LINE - self._taken) <= MAX_WRAPPED

    def height(self, row: Row) -> int:
        return (
            _lines(_name(row), LINE - self._taken)
            if self._beside(row)
            else 1 + _lines(_name(row), LINE - RANK)
        )

    def _line(self, rank: object, *cells: str) -> str:
        return " & ".join([*[str(rank or "")] * self.table.has_ranks, *cells]) + r" \\"

    def _header(self, column: int) -> str:
        title, width = _title(self.table, column), _width(self.table, column) - GAP
        return (
            text(title)
            if ems(title) <= width
            else rf"\parbox[b]{{{width:.1f}em}}{{\raggedleft {text(title)}}}"
        )

    def _row(self, row: Row) -> Iterator[str]:
        figures = [text(_figure(self.table, row, column)).replace("-", "$-$") for column in self.columns]
        taken = self._taken if self._beside(row) else RANK * self.table.has_ranks
        name = (
            rf"\parbox[t]{{\dimexpr\linewidth-{taken:.1f}em\relax}}{{\raggedright {text(_name(row))}\strut}}"
        )
        if self._beside(row):
            yield self._line(row.rank, name, *figures)
        else:
            yield self._line(row.rank, rf"\rlap{{{name}}}")
            yield self._line("", "", *figures)

    def tabular(self, rows: list[Row]) -> Iterator[str]:
        kinds = (
            "r" * self.table.has_ranks + r"l@{\extracolsep{\fill}\hspace{0.8em}}" + "r" * len(self.columns)
        )
        yield r"\smallskip\footnotesize\setlength{\tabcolsep}{0.4em}"
        yield rf"\begin{{tabular*}}{{\linewidth}}{{@{{}}{kinds}@{{}}}}"
        yield from (
            r"\toprule",
            self._line("Rank", "Model" * self._has_room, *map(self._header, self.columns)),
        )
        for at, row in enumerate(rows):
            if not at or isinstance(row.name, str) != isinstance(rows[at - 1].name, str):
                yield r"\midrule"
            yield from self._row(row)
        yield from (r"\bottomrule", r"\end{tabular*}")


def _layouts(table: Table) -> list[_Layout]:
    """If the columns do not fit side by side, the minor ones follow in a table of their own."""
    every, width = range(len(table.shown)), partial(_width, table)
    kinds = [[at for at in every if table.shown[at].minor == minor] for minor in (False, True)]
    sets = [list(every)] if sum(map(width, every)) <= LINE - RANK else filter(None, kinds)
    return [_Layout(table, columns) for own in sets for columns in _batches(own, width, LINE - RANK)]


def _floats(table: Table, caption: str, notes: str) -> Iterator[str]:
    """Notes that do not fit under the last rows follow them, as text if they must break across pages."""
    layouts = _layouts(table)
    room, name = PAGE - 3 - _caption_lines(caption), rf"Table~\ref{{tab:{table.label}}}"
    parts = [(layout, rows) for layout in layouts for rows in _batches(table.rows, layout.height, room)]
    inside = sum(map(parts[-1][0].height, parts[-1][1])) + _lines(notes, LINE) <= room
    for at, (layout, rows) in enumerate(parts):
        yield r"\begin{table}[!htbp]"
        label = rf"\label{{tab:{table.label}}}"
        yield rf"\caption{{{name}, continued.}}" if at else rf"\caption{{{text(caption)}}}{label}"
        yield from layout.tabular(rows)
        if notes and inside and at == len(parts) - 1:
            yield rf"\par\smallskip\raggedright {text(notes)}"
        yield from (r"\end{table}", "")
    if notes and not inside:
        block = rf"{{\footnotesize\raggedright\noindent Notes on {name}: {text(notes)}\par\medskip}}"
        floats = _lines(notes, LINE) <= PAGE - 3  # and so cannot come before its table
        yield from (r"\begin{table}[!htbp]", block, r"\end{table}", "") if floats else (block, "")


def _table(table: Table) -> Iterator[str]:
    caption = f"{table.caption} {table.left_out}".strip()
    notes = [f"{_name(row)} is flagged: {', '.join(row.flags)}." for row in table.rows if row.flags]
    if table.left_out and _caption_lines(caption) > MAX_CAPTION:
        caption = f"{table.caption} Some runs are not counted; the notes say why."
        notes.insert(0, table.left_out)
    return _floats(table, caption, " ".join([*notes, *table.notes]))


def as_latex(ranked: Leaderboard) -> str:
    lines = (line for table in tables_of(ranked) for line in _table(table))
    return "\n".join([r"% Needs \usepackage{booktabs}.", PREAMBLE, "", *lines])
