"""A leaderboard as LaTeX in plain ASCII, which pdflatex sets with its standard fonts."""

import re
import unicodedata
from collections.abc import Iterator

from pylatexenc.latexencode import UnicodeToLatexEncoder

from ecg_edgebench.report.tables import Column, Row, Table, one_line, tables_of
from ecg_edgebench.results.board import Leaderboard

# A paper that has fonts for more, as under XeLaTeX, can define \codepoint first.
PREAMBLE = r"""% Needs \usepackage{booktabs,longtable}, and a page of one column.
\providecommand{\codepoint}[1]{{\scriptsize[U+#1]}}"""
FIGURES_WIDTH = 56  # characters of \footnotesize, which leaves room for the names at 10 to 12 points
LONGEST_WORD = 10  # a longer one may break
TITLE_WIDTH = 16  # a longer word in a column's title is cut
LONGEST_CAPTION = 1200  # characters, beyond which the runs left out are listed after the table
# Latin, Greek and a few signs, less the letters that need another font encoding than LaTeX's default.
_SETTABLE = re.compile(r"(?![«»ÐðÞþĄąĐđĘęĦħĮįĸŉŊŋŦŧŲų])[ -~¡-žΑ-Ωα-ω\N{EN DASH}\N{EM DASH}≤≥‰]")
_SIGNS = {"`": "{}`{}", '"': r"\texttt{\char34}"}  # which LaTeX would set as quotes
_encoder = UnicodeToLatexEncoder(unknown_char_policy="ignore", unknown_char_warning=False)


def _character(character: str) -> str:
    known = _SIGNS.get(character) or (_SETTABLE.match(character) and _encoder.unicode_to_latex(character))
    return known or rf"\codepoint{{{ord(character):04X}}}"


def _word(word: str) -> str:
    """A long one breaks after its dashes and slashes, and elsewhere only if it has none."""
    if len(word) == 1 or (len(word) <= LONGEST_WORD and all(map(_SETTABLE.match, word))):
        return re.sub(r"([-'])(?=\1)", r"\1{}", "".join(map(_character, word)))  # or two make another sign
    pieces = re.findall(r"[^-/_]*[-/_]|[^-/_]+", word)
    return r"\penalty100{}".join(map(_word, pieces if len(pieces) > 1 else word))


def text(plain: str) -> str:
    """Any text, with no command of its own."""
    return " ".join(map(_word, unicodedata.normalize("NFC", one_line(plain)).split()))


def _name(row: Row) -> str:
    return row.name if isinstance(row.name, str) else row.name.label


def _title_lines(column: Column) -> list[str]:
    return re.findall(rf"[^\s_]{{1,{TITLE_WIDTH}}}", str(column.title))


def _width(table: Table, column: Column) -> int:
    return 2 + max(map(len, [*_title_lines(column), *(table.cell(row, column) for row in table.rows)]))


def _column_sets(table: Table) -> Iterator[list[Column]]:
    """If the columns do not fit side by side, the minor ones follow in a table of their own."""
    fits = sum(_width(table, column) for column in table.shown) <= FIGURES_WIDTH
    columns: list[Column] = []
    for column in table.shown if fits else sorted(table.shown, key=lambda column: column.minor):
        too_wide = sum(_width(table, each) for each in [*columns, column]) > FIGURES_WIDTH
        if columns and (too_wide or (not fits and column.minor != columns[-1].minor)):
            yield columns
            columns = []
        columns.append(column)
    yield columns


def _longtable(table: Table, columns: list[Column], caption: str) -> Iterator[str]:
    def line(rank: object, *cells: str) -> str:
        return " & ".join([str(rank or ""), *cells] if table.has_ranks else cells) + r" \tabularnewline"

    taken = 0.55 * sum(_width(table, column) for column in columns) + (3.5 if table.has_ranks else 0)
    kinds = rf"{'r' if table.has_ranks else ''}p{{\dimexpr\linewidth-{taken:.1f}em}}{'r' * len(columns)}"
    titles = (r"\shortstack[r]{" + r"\\\relax ".join(map(text, _title_lines(each))) + "}" for each in columns)
    head = [r"\toprule", line("Rank", "Model", *titles), r"\midrule"]
    yield r"{\footnotesize\setlength{\tabcolsep}{0.4em}\setlength{\LTcapwidth}{\linewidth}"
    yield rf"\begin{{longtable}}{{@{{}}{kinds}@{{}}}}"
    yield from (rf"{caption} \\", *head, r"\endfirsthead", *head, r"\endhead", r"\bottomrule", r"\endfoot")
    for at, row in enumerate(table.rows):
        if at and isinstance(row.name, str) != isinstance(table.rows[at - 1].name, str):
            yield r"\midrule"
        figures = (table.cell(row, column) for column in columns)
        cells = ("".join(map(_character, cell)).replace("-", "$-$") for cell in figures)
        yield line(row.rank, rf"\raggedright {text(_name(row))}", *cells)
    yield from (r"\end{longtable}}", "")


def _table(table: Table) -> Iterator[str]:
    caption = f"{table.caption} {table.left_out}".strip()
    notes = [f"{_name(row)} is flagged: {', '.join(row.flags)}." for row in table.rows if row.flags]
    if table.left_out and len(caption) > LONGEST_CAPTION:
        caption = f"{table.caption} Some runs are not counted; the notes say why."
        notes.insert(0, table.left_out)
    name = rf"Table~\ref{{tab:{table.label}}}"
    first, *further = _column_sets(table)
    yield from _longtable(
        table, first, rf"\caption{{\raggedright {text(caption)}}}\label{{tab:{table.label}}}"
    )
    for columns in further:
        yield r"\addtocounter{table}{-1}"
        yield from _longtable(table, columns, rf"\caption*{{{name}, continued.}}")
    if told := " ".join([*notes, *table.notes]):
        yield from (rf"{{\footnotesize\raggedright\noindent Notes on {name}: {text(told)}\par\medskip}}", "")


def as_latex(ranked: Leaderboard) -> str:
    lines = (line for table in tables_of(ranked) for line in _table(table))
    return "\n".join([PREAMBLE, "", *lines])
