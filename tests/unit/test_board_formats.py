"""Names come from runs, and stay text in every table and figure."""

import csv
import io
import json
import xml.dom.minidom

import pytest
from markdown_it import MarkdownIt

from board_support import REPO, a_run, leaderboard
from ecg_edgebench.report import curves, latex, page
from ecg_edgebench.report.documents import documents_of, read_result
from ecg_edgebench.report.listings import MAX_BYTES, listing
from ecg_edgebench.report.markdown import as_markdown
from ecg_edgebench.report.sheets import as_csv
from support import MITBIH, ROOT


@pytest.mark.parametrize(
    "name", ["=1+1 <b>_%", "_a|b *c* `d` [e](f) &amp; $x^2$ ~~g~~ \\input{h} #", '-a,"b"']
)
def test_a_models_name_stays_text_in_every_table_and_figure(tmp_path, name):
    a_run(tmp_path, "@run", 50, model=name, agent="@agent")
    a_run(tmp_path, "other", 30)
    a_run(tmp_path, "again", 31)
    board = leaderboard(tmp_path, hours=(0.5, 2))
    sheets = {file: next(csv.DictReader(io.StringIO(text))) for file, text in as_csv(board).items()}
    for row in sheets.values():
        assert (row.get("model") or row["better_model"]) == "'" * (name[0] in "=-") + name
        assert not any(cell.startswith(("=", "@")) for cell in row.values())
    row = sheets["leaderboard.csv"]
    assert list(row)[:10] == [
        *("task", "rank", "agent", "model", "runs", "final", "deviation"),
        *("interval_low", "interval_high", "feedback"),
    ]
    assert (row["final"], row["final_0.5h"], row["feedback_0.5h"]) == ("50.0", "20.0", "")
    assert row["ranked_by"] == sheets["overall.csv"]["ranked_by"] == "runs_and_patients"
    tokens = MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(as_markdown(board))
    cells = [token.children for token in tokens if token.type == "inline"]
    assert {part.type for cell in cells for part in cell} == {"text"}
    assert name in ["".join(part.content for part in cell) for cell in cells]
    drawn = xml.dom.minidom.parseString(curves.standalone(curves.of_task(board.tasks[MITBIH])["final"]))
    texts = {text.firstChild.data for text in drawn.getElementsByTagName("text")}
    assert {f"{name} (@agent)", "starter", "reference"} <= texts


@pytest.mark.parametrize(
    ("plain", "spelt"),
    [
        ("=1 <b>_%", r"=1 \ensuremath{<}b\ensuremath{>}\_\%"),
        ("\\input{h}\n& $", r"{\textbackslash}input\{h\} \& \$"),
        ("\u03b2 e\u0301", r"\ensuremath{\beta} \'e"),
        ("a--b-c", "a-{}-b-c"),
        ("\u6a21", r"\codepoint{6A21}"),
    ],
)
def test_latex_gets_no_command_or_comment_from_a_name(plain, spelt):
    assert latex.text(plain) == spelt


def test_a_listing_shows_source_first_and_neither_data_nor_too_much():
    files = {"a.md": b"x" * MAX_BYTES, "b.py": b"\xff", "model.py": b"pass", "w.npy": b"\0"}
    shown = [(file.name, file.text) for file in listing(files)]
    assert shown == [("model.py", "pass"), ("b.py", "\ufffd"), ("a.md", None), ("w.npy", None)]


def test_a_board_of_the_last_release_opens_whole_and_makes_its_page_and_tables():
    file = ROOT / "tests/released/79567ca/output/leaderboard.json"
    board = read_result(file)
    assert board.model_dump(mode="json", exclude_unset=True) == json.loads(file.read_text())
    shown = page.render(documents_of(board, file, REPO), REPO).decode(), as_markdown(board)
    assert all(word in text for text in shown for word in ("near", "run-3 of out", "unknown"))
