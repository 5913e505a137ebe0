"""A leaderboard's folder: one offline page, and the tables and figures for a paper."""

from pathlib import Path

from ecg_edgebench.files import to_json, write_atomically
from ecg_edgebench.paths import Repo
from ecg_edgebench.report import charts, page, tables
from ecg_edgebench.report.documents import documents_of
from ecg_edgebench.results.board import Leaderboard


def write_leaderboard(leaderboard: Leaderboard, folder: Path, repo: Repo) -> None:
    """All are drawn before the first is written. Other files in the folder stay."""
    texts = {
        "leaderboard.json": to_json(leaderboard.as_json()),
        "leaderboard.csv": tables.as_csv(leaderboard),
        "leaderboard.md": tables.as_markdown(leaderboard),
        "leaderboard.tex": tables.as_latex(leaderboard),
    }
    for task, board in leaderboard.tasks.items():
        texts |= {f"{task}-{kind}.svg": charts.learning_curves_file(board, kind) for kind in charts.CURVES}
    files = {name: text.encode(errors="replace") for name, text in texts.items()}
    files["index.html"] = page.render(documents_of(leaderboard, folder / "leaderboard.json", repo), repo)
    for name, content in files.items():
        write_atomically(folder / name, content)
