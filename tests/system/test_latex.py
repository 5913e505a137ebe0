"""A leaderboard's LaTeX, set by pdflatex."""

import re
import shutil
import subprocess

import pytest

from board_support import LONG, a_run, crowded_board, leaderboard
from ecg_edgebench.report.latex import as_latex
from ecg_edgebench.results import Scale
from support import FED, MITBIH

pytestmark = pytest.mark.skipif(
    not (shutil.which("pdflatex") and shutil.which("pdftotext")),
    reason="needs pdflatex and pdftotext: install texlive-latex-recommended and poppler-utils",
)


def typeset(folder, ranked, size="10pt"):
    """The PDF's text, without white space. Nothing may stick out of the page, or be missing from it."""
    (folder / "leaderboard.tex").write_text(as_latex(ranked), encoding="ascii")
    body = r"\usepackage{booktabs,longtable}\begin{document}\input{leaderboard}\end{document}"
    (folder / "paper.tex").write_text(rf"\documentclass[{size}]{{article}}{body}")
    options = {"cwd": folder, "capture_output": True, "text": True, "errors": "replace"}
    for _ in range(2):  # longtable knows its columns' widths from the run before
        done = subprocess.run(
            ["pdflatex", "-interaction=nonstopmode", "-no-shell-escape", "paper"], **options
        )
    assert done.returncode == 0, done.stdout[-2000:]
    log = (folder / "paper.log").read_text(errors="replace")
    assert re.findall("Overfull.*|.*Float too large.*|Missing character.*", log) == []
    return re.sub(r"\s", "", subprocess.run(["pdftotext", "-raw", "paper.pdf", "-"], **options).stdout)


@pytest.mark.parametrize(("more_models", "size"), [(0, "10pt"), (0, "12pt"), (24, "11pt")])
def test_awkward_names_compile_and_fit_an_article(tmp_path, more_models, size):
    text = typeset(tmp_path, crowded_board(tmp_path / "logs", FED, more_models), size)
    assert text.index("Overallpoints") < text.index("version") and "run-0-1of" in text
    assert all(part in text for part in (LONG[:-2], "W" * 50, "β", "[U+901A]", "\\input{x}", "incomplete"))


def test_any_character_in_a_unit_and_a_wild_score_fit_too(tmp_path):
    every = "".join(map(chr, [*range(1, 0x250), *range(0x370, 0x400), 0x2028, 0xD800, 0x10FFFF]))
    for at in range(0, len(every), 50):
        a_run(tmp_path / "logs", f"run{at}", 0.1 if at else 999999998, model=every[at : at + 50])
    scale = Scale("rmse", "minimize", 0.002, "µV²/‰", 0.5, 0)
    own = {MITBIH: {"trivial": 0.4, "starter": 0.3, "reference": 0.2}}
    ranked = leaderboard(tmp_path / "logs", scales={MITBIH: scale}, own=own)
    assert "999999998.0000" in typeset(tmp_path, ranked)


def test_the_words_of_a_shipped_task_stay_whole_in_a_title(tmp_path):
    a_run(tmp_path, "run", 60)
    lines = as_latex(leaderboard(tmp_path)).replace(r"\penalty100{}", "")
    assert r"{mitbih\\\relax interpatient\\\relax arrhythmia}" in lines
