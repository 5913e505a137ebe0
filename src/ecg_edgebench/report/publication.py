"""A leaderboard's folder: one offline page, and the tables and figures for a paper."""

from pathlib import Path

from ecg_edgebench.files import to_json, write_together
from ecg_edgebench.paths import Repo
from ecg_edgebench.report import curves, page
from ecg_edgebench.report.documents import documents_of
from ecg_edgebench.report.latex import as_latex
from ecg_edgebench.report.listings import Listings
from ecg_edgebench.report.markdown import as_markdown
from ecg_edgebench.report.sheets import as_csv
from ecg_edgebench.results.board import Leaderboard


def write_leaderboard(leaderboard: Leaderboard, folder: Path, repo: Repo, listings: Listings) -> None:
    """All are drawn before the first is written. Other files in the folder stay."""
    texts = {
        "leaderboard.json": to_json(leaderboard.as_json()),
        "leaderboard.md": as_markdown(leaderboard),
        "leaderboard.tex": as_latex(leaderboard),
        **as_csv(leaderboard),
    }
    if leaderboard.overall:
        texts["overall.svg"] = curves.standalone(curves.of_overall(leaderboard))
    for task, board in leaderboard.tasks.items():
        texts |= {f"{task}-{kind}.svg": curves.standalone(c) for kind, c in curves.of_task(board).items()}
    files = {name: text.encode(errors="replace") for name, text in texts.items()}
    documents = documents_of(leaderboard, folder / "leaderboard.json", repo)
    files["index.html"] = page.render(documents, repo, listings)
    write_together({folder / name: content for name, content in files.items()})
