"""A leaderboard's first page, and the tables and figures for a paper."""

from collections.abc import Iterator
from pathlib import Path

from ecg_edgebench.files import to_json
from ecg_edgebench.paths import Repo
from ecg_edgebench.report import cost_figure, curves, page
from ecg_edgebench.report.documents import documents_of
from ecg_edgebench.report.latex import as_latex
from ecg_edgebench.report.markdown import as_markdown
from ecg_edgebench.report.sheets import as_csv
from ecg_edgebench.results.board import Leaderboard


def _figures(leaderboard: Leaderboard) -> Iterator[tuple[str, str]]:
    costs = {task: cost_figure.of_task(board) for task, board in leaderboard.tasks.items()}
    if leaderboard.overall:
        yield "overall.svg", curves.standalone(curves.of_overall(leaderboard))
        costs["overall"] = cost_figure.of_overall(leaderboard)
    for task, board in leaderboard.tasks.items():
        yield from ((f"{task}-{kind}.svg", curves.standalone(c)) for kind, c in curves.of_task(board).items())
    yield from ((f"{name}-cost.svg", cost_figure.standalone(chart)) for name, chart in costs.items() if chart)


def summary_files(leaderboard: Leaderboard, repo: Repo, command: str) -> Iterator[tuple[str, bytes]]:
    """By their names in the board's folder. `command` is the one that made the board."""
    texts = {
        **dict(_figures(leaderboard)),
        **as_csv(leaderboard),
        "leaderboard.md": as_markdown(leaderboard, command),
        "leaderboard.tex": as_latex(leaderboard),
        "leaderboard.json": to_json(leaderboard.as_json()),
    }
    yield from ((name, text.encode(errors="replace")) for name, text in texts.items())
    yield "index.html", page.render(documents_of(leaderboard, Path("leaderboard.json"), repo), repo, command)
