"""Reading a run, and drawing conclusions from results."""

import dataclasses
import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sforge.harness.selection import select_best

from ecg_edgebench.analysis import gains, runs
from ecg_edgebench.analysis.audit import decide, thinned
from ecg_edgebench.analysis.runs import settings
from ecg_edgebench.judging.submissions import pack
from ecg_edgebench.results import Scale
from support import MITBIH, load, write_run

TASK = load(MITBIH)
YEARS = Scale("mae", "minimize", 0.5, "years", 30, 0)
PLAIN, MARKED = pack({"model.py": b""}), pack({"model.py": b"", "FINAL": b""})


def run_of(folder, rounds):
    return runs.find_run(TASK, write_run(folder / "run", MITBIH, rounds))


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
    rounds = [runs.Round(f"auto-{at}", TASK.folder, score, at) for at, score in enumerate(scores)]
    task, nobody = dataclasses.replace(TASK, scale=scale), runs.Contestant("", "")
    entry = runs.AgentRun(task, TASK.folder, "", nobody, 0, rounds, [], settings.official(TASK)).entry()
    history = [{"round": r.name, "valid": r.score is not None, "score": r.score or 0} for r in rounds]
    assert (entry.name if entry else "") == select_best(history, scale.direction, "valid_then_score")[
        "best_round"
    ]


def test_rounds_after_the_time_out_or_of_an_earlier_run_are_left_out_and_flagged(tmp_path):
    run = run_of(tmp_path, [(PLAIN, 40, 10), (MARKED, 90, 12.01), (MARKED, 95, -30)])
    assert (run.entry().name, run.entry(8), run.best_score()) == ("agent-1", None, 40)
    assert "agent-2" in flags_of(run)["late_rounds"] and "agent-3" in flags_of(run)["earlier_rounds"]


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


def test_a_copy_under_any_name_is_the_same_run_and_excludes_it(tmp_path):
    whole = write_run(tmp_path / "logs/z", MITBIH, [(PLAIN, 40, 1)], started_at=1000.123456)
    shutil.copytree(whole / MITBIH, tmp_path / "a/task", ignore=shutil.ignore_patterns("*.tar.gz"))
    run = runs.find_run(TASK, tmp_path)
    assert (run.folder, run.names) == (whole / MITBIH, {"a", "z"})


@pytest.mark.parametrize("listed", ["", "solution/model.py\nsolution/FI"])
def test_a_list_of_files_that_was_cut_short_loses_no_mark(tmp_path, listed):
    folder = write_run(tmp_path / "run", MITBIH, [(MARKED, 40, 1), (PLAIN, 50, 2)])
    (folder / MITBIH / "submissions/agent-1/allowed_files.txt").write_text(listed)
    assert runs.find_run(TASK, folder).entry().name == "agent-1"


def test_a_run_is_found_however_deep_and_beside_a_model_but_never_in_a_submission(tmp_path):
    home = write_run(tmp_path.joinpath(*"abcdefgh", ".run"), MITBIH, [(PLAIN, 40, 1)]) / MITBIH
    (home.parent / "loop").symlink_to(tmp_path)
    assert runs.task_folders(tmp_path) == [home]
    for folder in (home, home.parent):
        (folder / "model.py").touch()
    assert (runs.require_task_folders(tmp_path), runs.find_run(TASK, home)) == ([home], None)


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


def test_gains_are_paired_and_follow_the_direction():
    patients = np.random.default_rng(0).normal(0, 9, 2000)
    low, high = (gains.Sample(at, at + patients) for at in (15, 20))
    assert gains.paired_gain(low, high, YEARS).interval == [5, 5]


def test_failing_on_a_cohort_is_never_a_gain():
    for scale, score in ((Scale(), 40), (YEARS, 12), (YEARS, 45)):
        comparison = gains.Sample(score, np.full(9, score))
        assert gains.paired_gain(gains.all_wrong(comparison, scale), comparison, scale).gain <= 0
