"""A leaderboard as Markdown. Names come from runs, so they stay text."""

import re
from collections.abc import Iterator

from ecg_edgebench.report import captions
from ecg_edgebench.report.tables import one_line, tables_of
from ecg_edgebench.results.board import Leaderboard

_TEXT_COLUMNS = ("Agent", "Model", "Effort", "Flags")


def _text(text: str) -> str:
    escaped = re.sub(r"([\\`*_\[\]|~$#!]|(?<=\w):(?=//)|(?<=www)\.)", r"\\\1", one_line(text))
    return escaped.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def _not_counted(ranked: Leaderboard) -> Iterator[str]:
    for task, board in ranked.tasks.items():
        for run in (run for run in board.runs if not run.counted):
            told = " ".join(flag.message for flag in run.flags[:1])
            yield "- " + _text(f"{run.run_id} of {run.label}, on {task}: {run.left_out}. {told}".strip())
    yield from (f"- {_text(reason)}" for reason in ranked.skipped)


def _origin(ranked: Leaderboard, command: str) -> Iterator[str]:
    boards = ranked.tasks.values()
    if agents := captions.agents(boards):
        yield f"- Agents: {_text(agents)}"
    yield from (f"- Runs: {_text(started)}" for started in captions.commands(boards))
    if command:
        yield f"- Board, by {_text(ranked.made_by or '')}: {_text(command)}"


def as_markdown(ranked: Leaderboard, command: str = "") -> str:
    lines = []
    for table in tables_of(ranked):
        cells = table.as_text()
        header, *rows = (f"| {' | '.join(map(_text, row))} |" for row in cells)
        rule = "|".join(["", *("---" if title in _TEXT_COLUMNS else "---:" for title in cells[0]), ""])
        lines += [_text(f"{table.caption} {table.left_out}".strip()), "", header, rule, *rows, ""]
        lines += [f"Neighbours: {_text(' '.join(table.notes))}", ""] if table.notes else []
    for title, items in (
        ("Not counted", _not_counted(ranked)),
        ("How it was made", _origin(ranked, command)),
    ):
        if listed := list(items):
            lines += [f"{title}:", "", *listed, ""]
    return "\n".join(lines)
