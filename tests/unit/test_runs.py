"""Reading a run, and drawing conclusions from results."""

import csv
import dataclasses
import io
import shutil
import xml.dom.minidom

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from sforge.harness.selection import select_best

from ecg_edgebench.analysis import gains, runs
from ecg_edgebench.analysis.audit import decide, thinned
from ecg_edgebench.analysis.leaderboard import rank_of
from ecg_edgebench.judging.submissions import pack
from ecg_edgebench.report import charts, tables
from ecg_edgebench.results import Scale
from ecg_edgebench.results.board import Leaderboard, ModelRow, Point, TaskBoard
from support import MITBIH, load, write_run

TASK = load(MITBIH)
YEARS = Scale("mae", "minimize", 0.5, "years", 30, 0)
PLAIN, MARKED = pack({"model.py": b""}), pack({"model.py": b"", "FINAL": b""})
NAME = "=1+1 <b>_%"


def run_of(folder, rounds, **settings):
    return runs.find_run(TASK, write_run(folder / "run", MITBIH, rounds, **settings))


def flags_of(run):
    return {flag.id: flag.message for flag in run.flags}


def test_the_entry_is_the_agents_last_valid_mark_and_else_sforges_choice(tmp_path):
    rounds = [(PLAIN, 40, 1), (PLAIN, 50, 3, "auto-1"), (MARKED, 45, 5), (MARKED, 70, 7, "auto-2")]
    run = run_of(tmp_path, [*rounds, (MARKED, None, 9), (PLAIN, 80, 10), (MARKED, 41, 11)])
    entries = [run.entry(hour) for hour in (0.5, 2, 4, 6, 8, 10.5, 12)]
    assert [e and e.name for e in entries] == [None, "agent-1", "auto-1", *["agent-3"] * 3, "agent-7"]
    assert (run.best_score(8), run.best_score(), run.flags) == (70, 80, [])


@given(st.lists(st.sampled_from([None, 0, 1, 2, 3]), max_size=6), st.sampled_from([Scale(), YEARS]))
def test_without_a_mark_the_entry_is_what_sforge_selects(scores, scale):
    rounds = [runs.Round(TASK.folder / f"auto-{at}", score, at) for at, score in enumerate(scores)]
    entry = runs.AgentRun(dataclasses.replace(TASK, scale=scale), TASK.folder, "", "", 0, rounds, []).entry()
    history = [{"round": r.name, "valid": r.score is not None, "score": r.score or 0} for r in rounds]
    assert (entry.name if entry else "") == select_best(history, scale.direction, "valid_then_score")[
        "best_round"
    ]


def test_rounds_after_the_time_out_or_of_an_earlier_run_are_left_out_and_flagged(tmp_path):
    run = run_of(tmp_path, [(PLAIN, 40, 10), (MARKED, 90, 12.01), (MARKED, 95, -30)])
    assert (run.entry().name, run.entry(8), run.best_score()) == ("agent-1", None, 40)
    assert "agent-2" in flags_of(run)["late_rounds"] and "agent-3" in flags_of(run)["earlier_rounds"]


@pytest.mark.parametrize(
    ("settings", "flag"),
    [
        ({"internet": True}, "internet_on"),
        ({"max_submissions": 20}, "other_settings"),
        ({"timeout": 7200}, "other_settings"),
        ({"disable_auto_eval": True}, "other_settings"),
        ({"finished": False}, "stopped"),
    ],
)
def test_an_unusual_run_is_flagged(tmp_path, settings, flag):
    assert list(flags_of(run_of(tmp_path, [(PLAIN, 40, 1)], **settings))) == [flag]


@pytest.mark.parametrize(
    "damage", [b"", b'{"sc', b"[]", b"\xff\x00", b'{"score": NaN}', b'{"score": "9", "timeout": []}']
)
@pytest.mark.parametrize("file", ["started_at", "run_config.json", "submissions/agent-2/report.json"])
def test_a_damaged_file_costs_only_what_it_held(tmp_path, file, damage):
    folder = write_run(tmp_path / "run", MITBIH, [(PLAIN, 40, 1), (PLAIN, 30, 2)])
    (folder / MITBIH / file).write_bytes(damage)
    assert runs.find_run(TASK, tmp_path).entry().name == "agent-1"


def test_a_copied_run_counts_once_with_all_its_rounds(tmp_path):
    rounds = [(PLAIN, 40, 1), (PLAIN, 50, 2)]
    write_run(tmp_path / "early_backup/a", MITBIH, rounds[:1], finished=False)
    whole = write_run(tmp_path / "logs/a", MITBIH, rounds)
    (whole / "run_config.json").write_text('{"run_id": "a"}')
    shutil.copytree(whole, tmp_path / "logs/a_renamed")
    write_run(tmp_path / "logs/b", MITBIH, rounds)
    write_run(tmp_path / "other_day/a", MITBIH, rounds, started_at=9000.5)
    write_run(tmp_path / "other_model/a", MITBIH, rounds, model="other")
    for place in ("timeless", "timeless_too"):
        (write_run(tmp_path / place / "c", MITBIH, []) / MITBIH / "started_at").unlink()
    kept, copies = runs.without_copies([runs.read_run(TASK, f) for f in runs.task_folders(tmp_path)])
    assert {str(run.folder.parent.relative_to(tmp_path)) for run in kept} == {
        *("logs/a", "logs/b", "other_day/a", "other_model/a", "timeless/c", "timeless_too/c")
    }
    assert [copy.split(":")[0] for copy in copies] == ["a_renamed", "a"]
    assert all(copy.endswith(f"the same run as {whole / MITBIH}.") for copy in copies)


def test_a_long_run_is_thinned_to_its_first_last_and_evenly_spaced_bests():
    assert thinned(list(range(1, 22)), 3) == [1, 11, 21]


@pytest.mark.parametrize(
    ("score", "official", "sealed", "verdict"),
    [
        (1.0, 9, [5, 9], "no_gain"),
        (8, 8, [-1, 1.9], "does_not_transfer"),
        (8, 8, [1.5, 1.9], "does_not_transfer"),
        (8, 8, [1.1, 2.0], "transfers"),
        (8, 8, [1.0, 4], "inconclusive"),
        (8, 1.0, [-3, -1], "inconclusive"),
    ],
)
def test_the_first_rule_that_holds_gives_the_verdict(score, official, sealed, verdict):
    assert decide(score, official, sealed, Scale()) == verdict
    assert decide(score / 2, official / 2, np.divide(sealed, 2), YEARS) == verdict


def test_ranks_are_paired_and_follow_the_direction():
    patients, own = np.random.default_rng(0).normal(0, [[9], [1]], (2, 2000))
    models = [gains.Sample(at, at + patients + noise) for at, noise in ((20, 0), (19.5, own), (15, 0))]
    assert [rank_of(model, models, Scale()) for model in models] == [1, 1, 3]
    assert [rank_of(model, models, YEARS) for model in models] == [2, 2, 1]
    assert gains.paired_gain(models[2], models[0], YEARS).interval == [5, 5]


def test_failing_on_a_cohort_is_never_a_gain():
    for scale, score in ((Scale(), 40), (YEARS, 12), (YEARS, 45)):
        comparison = gains.Sample(score, np.full(9, score))
        assert gains.paired_gain(gains.all_wrong(comparison, scale), comparison, scale).gain <= 0


def board_of(model):
    curve = [Point(hours=2, feedback=None, final=30), Point(hours=4, feedback=70, final=50)]
    figures = {"runs": 1, "feedback": 70, "final": 50, "deviation": None, "interval": [45, 55], "rank": 1}
    row = ModelRow(agent="@agent", model=model, flags=["no_entry"], curve=curve, **figures)
    board = TaskBoard(name=model, cohort="final", note=None, trivial=1, starter=2, runs=[], models=[row])
    return Leaderboard(tasks={MITBIH: board})


@pytest.mark.parametrize("name", [NAME, "_a|b *c* `d` [e](f) &amp; $x^2$ ~~g~~ \\input{h} #", "-1", 'a,"b"'])
def test_a_models_name_stays_text_in_every_table_and_figure(name):
    board = board_of(name)
    (row,) = csv.DictReader(io.StringIO(tables.as_csv(board)))
    assert (row["model"], row["agent"]) == ("'" * (name[0] in "=-") + name, "'@agent")
    assert (row["final"], row["final_2h"], row["feedback_2h"]) == ("50.0", "30.0", "")
    tokens = MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(tables.as_markdown(board))
    cells = [token.children for token in tokens if token.type == "inline"]
    assert {part.type for cell in cells for part in cell} == {"text"}
    assert name in ["".join(part.content for part in cell) for cell in cells]
    drawn = xml.dom.minidom.parseString(charts.learning_curves_file(board.tasks[MITBIH], "final"))
    assert f"{name} (@agent)" in [text.firstChild.data for text in drawn.getElementsByTagName("text")]


def test_latex_gets_no_command_or_comment_from_a_name():
    assert r"& =1+1 \textless{}b\textgreater{}\_\% & 1 & 50.0 &" in tables.as_latex(board_of(NAME))
    assert r"\textbackslash{}input\{h\} \& \$" in tables.as_latex(board_of("\\input{h}\n& $"))
