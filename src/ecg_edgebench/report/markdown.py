"""A leaderboard as Markdown. Names come from runs, so they stay text."""

import re

from ecg_edgebench.report.tables import one_line, tables_of
from ecg_edgebench.results.board import Leaderboard

_TEXT_COLUMNS = ("Agent", "Model", "Effort", "Flags")


def _text(text: str) -> str:
    escaped = re.sub(r"([\\`*_\[\]|~$#!]|(?<=\w):(?=//)|(?<=www)\.)", r"\\\1", one_line(text))
    return escaped.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def as_markdown(ranked: Leaderboard) -> str:
    lines = []
    for table in tables_of(ranked):
        cells = table.as_text()
        header, *rows = (f"| {' | '.join(map(_text, row))} |" for row in cells)
        rule = "|".join(["", *("---" if title in _TEXT_COLUMNS else "---:" for title in cells[0]), ""])
        lines += [_text(f"{table.caption} {table.left_out}".strip()), "", header, rule, *rows, ""]
        lines += [f"Neighbours: {_text(' '.join(table.notes))}", ""] if table.notes else []
    return "\n".join(lines)
