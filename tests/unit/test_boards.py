"""Which runs count, and what a leaderboard makes of them."""

import functools
import json
import math
import shutil
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from board_support import OWN, Scripted, a_run, costing, entry, leaderboard, with_gateway
from ecg_edgebench.analysis.runs import read_run, verdict
from ecg_edgebench.errors import CannotDo
from ecg_edgebench.judging.output import FULL_RESULT
from ecg_edgebench.judging.submissions import require_solution
from ecg_edgebench.paths import Repo
from ecg_edgebench.report import captions
from ecg_edgebench.report.markdown import as_markdown
from ecg_edgebench.results import Scale
from ecg_edgebench.studies import run_state
from ecg_edgebench.task.instructions import agent_prompt
from support import FED, MITBIH, ROOT, copy_task, load, write_run

MILLIVOLTS = Scale("rmse", "minimize", 0.002, "mV", 0.5, 0)
RATIO = Scale("ratio", "maximize", 0.2, "", 1, 100, log=True)


def runs_of(ranked, task=MITBIH):
    return {run.run_id: run for run in ranked.tasks[task].runs}


def flags_of(run):
    return [flag.id for flag in run.flags]


def test_a_model_is_charged_only_for_what_it_did(tmp_path):
    for name, final in {"good": 70, "failing": "invalid", "unjudged": "fault", "lost": 71}.items():
        a_run(tmp_path, name, final)
    next(tmp_path.glob("lost/**/*.tar.gz")).unlink()
    (write_run(tmp_path / "launch", MITBIH, [], finished=False) / MITBIH / "started_at").unlink()
    ranked = leaderboard(tmp_path)
    assert {name: (run.counted, run.final, flags_of(run)) for name, run in runs_of(ranked).items()} == {
        "good": (True, 70, []),
        "failing": (True, 20, ["invalid_on_final"]),
        "unjudged": (False, None, ["not_judged"]),
        "lost": (False, None, ["damaged"]),
        "launch": (False, None, ["not_started"]),
    }
    [model] = ranked.tasks[MITBIH].models
    assert (model.runs, model.final, model.curve[1].final_range, ranked.incomplete) == (2, 45, [20, 70], True)
    assert not leaderboard(tmp_path, exclude=["unjudged", "lost", "launch"]).incomplete


def test_a_submission_that_only_the_feedback_judge_failed_on_gets_its_final_score(tmp_path):
    write_run(tmp_path / "a", MITBIH, [(entry(70), None, 1)])
    [file] = tmp_path.glob("**/report.json")
    assert runs_of(leaderboard(tmp_path))["a"].final == 20
    file.write_text(json.dumps(json.loads(file.read_text()) | {"metrics": {"judge_fault": True}}))
    assert runs_of(leaderboard(tmp_path))["a"].final == 70


def test_a_board_without_a_counted_run_still_lists_its_runs(tmp_path):
    ranked = leaderboard(a_run(tmp_path, "only", "fault"))
    assert (ranked.tasks[MITBIH].models, ranked.overall) == ([], [])
    assert "1 (not judged, through no fault of its own): only of m." in as_markdown(ranked)


@pytest.mark.parametrize(
    ("earlier", "flag", "then"),
    [("invalid", "earlier_entry_invalid", 20), ("fault", "earlier_entry_not_judged", None)],
)
def test_a_failed_earlier_entry_is_flagged_and_leaves_the_final_score(tmp_path, earlier, flag, then):
    ranked = leaderboard(write_run(tmp_path / "a", MITBIH, [(entry(earlier), 40, 1), (entry(70), 50, 5)]))
    run = runs_of(ranked)["a"]
    assert (run.counted, flags_of(run), [point.final for point in run.curve]) == (True, [flag], [then, 70])
    assert ranked.incomplete == (then is None) == (ranked.overall[0].curve[0].points is None)


def test_an_invalid_starter_is_refused_and_a_failing_reference_costs_only_the_points(tmp_path):
    a_run(tmp_path, "a", 70)
    with pytest.raises(CannotDo, match="starter must be valid on official"):
        leaderboard(tmp_path, own={MITBIH: OWN | {"starter": "invalid"}})
    for reference, incomplete in (("fault", True), ("invalid", False), (39, False)):
        ranked = leaderboard(tmp_path, own={MITBIH: OWN | {"reference": reference}})
        assert (ranked.overall, ranked.incomplete, len(ranked.tasks[MITBIH].models)) == ([], incomplete, 1)


def test_the_maintainer_can_leave_runs_out_but_not_hide_them(tmp_path):
    a_run(tmp_path, "plain", 50)
    a_run(tmp_path, "unwanted", 60)
    a_run(tmp_path, "online", 90, internet=True)
    a_run(tmp_path, "short", 90, timeout=7200)
    rows_sent = entry(90, flags=[{"id": "rows_sent", "message": "It sends rows."}])
    write_run(tmp_path / "sender", MITBIH, [(rows_sent, 40, 1)])
    ranked = leaderboard(tmp_path, exclude={"unwanted": "a trial of the set-up"})
    assert (ranked.tasks[MITBIH].models[0].final, runs_of(ranked)["unwanted"].final) == (50, 60)
    assert captions.left_out(ranked.tasks.values()) == (
        "Runs not counted: 1 (had the internet): online of m; "
        "1 (its evaluator raised rows_sent): sender of m; 1 (had other settings): short of m; "
        "1 (excluded by the maintainer: a trial of the set-up): unwanted of m."
    )
    lenient = leaderboard(tmp_path, counting=["internet_on", "other_settings"])
    assert lenient.tasks[MITBIH].models[0].runs == lenient.overall[0].runs == 4
    assert as_markdown(lenient).count(r"runs count even with: internet\_on, other\_settings") == 2
    assert lenient.overall[0].flags == ["internet_on", "other_settings"]
    for flag, said in (("internet", "Did you mean 'internet_on'"), ("not_started", "no entry")):
        with pytest.raises(CannotDo, match=said):
            leaderboard(tmp_path, counting=[flag])
    with pytest.raises(CannotDo, match="Did you mean 'unwanted'"):
        leaderboard(tmp_path, exclude=["unwnated"])


def test_efforts_are_separate_rows(tmp_path):
    for effort, final in ((None, 50), ("low", 30), ("max", 70)):
        a_run(tmp_path, str(effort), final, effort=effort)
    ranked = leaderboard(tmp_path)
    assert [(row.effort, row.rank) for row in ranked.overall] == [("max", 1), (None, 1), ("low", 1)]
    assert as_markdown(ranked).count("rest on the patients alone") == 2 and "apart" not in as_markdown(ranked)


def test_overall_points_run_from_the_better_floor_to_the_reference_on_each_tasks_own_scale(tmp_path):
    for model, error, ratio in (("a", 0.05, 16), ("b", 0.25, 2), ("partial", 0.1, None)):
        a_run(tmp_path, model, error, model=model)
        if ratio:
            a_run(tmp_path, model, ratio, FED, model=model)
    own = {
        MITBIH: {"trivial": 0.2, "starter": 0.3, "reference": 0.1},
        FED: {"trivial": 1.5, "starter": 4, "reference": 64},
    }
    ranked = leaderboard(tmp_path, scales={MITBIH: MILLIVOLTS, FED: RATIO}, own=own, hours=(0.5, 2))
    assert [(row.model, row.tasks, row.points, row.rank) for row in ranked.overall] == [
        ("a", {MITBIH: 150, FED: 50}, 100, 1),
        ("b", {MITBIH: -50, FED: -25}, -37.5, 1),
        ("partial", {MITBIH: 100}, None, None),
    ]
    before = 100 * math.log(1.5 / 4) / math.log(16) / 2
    assert [point.points for point in ranked.overall[0].curve] == pytest.approx([before, 100], abs=1e-3)


def test_an_error_in_millivolts_keeps_its_digits(tmp_path):
    for model, error in (("a", 0.18123), ("b", 0.18771)) * 2:
        a_run(tmp_path, f"run{len(list(tmp_path.iterdir()))}", error, model=model)
    ranked = leaderboard(tmp_path, scales={MITBIH: MILLIVOLTS})
    board = ranked.tasks[MITBIH]
    assert (board.models[0].final, board.differences[0].gain) == (0.18123, 0.00648)
    assert any(round(edge, 4) != edge for row in board.models for edge in row.interval)
    assert "| 0.1812 |" in as_markdown(ranked) and "by 0.0065 (0.00" in as_markdown(ranked)


@pytest.mark.sweep
@settings(max_examples=10)
@given(
    st.lists(
        st.tuples(st.sampled_from("abc"), st.sampled_from([30.1, 60.6, 62.5, "invalid"])),
        min_size=2,
        max_size=6,
    ),
    st.randoms(use_true_random=False),
)
def test_the_order_place_or_copying_of_run_folders_changes_no_number(plan, random):
    with tempfile.TemporaryDirectory() as name:
        logs, moved = Path(name, "logs"), []
        for at, (model, final) in enumerate(plan):
            run = a_run(logs, f"run{at}", final, model=model, started_at=1.7e9 + at + 0.25)
            moved.append(
                shutil.copytree(run, Path(name, *random.choices("xyz", k=random.randint(1, 9)), run.name))
            )
            lacking = shutil.ignore_patterns(random.choice(["*.tar.gz", "submissions", "final_result.json"]))
            moved.append(shutil.copytree(run / MITBIH, Path(name, f"backup{at}", "copy"), ignore=lacking))
        random.shuffle(moved)
        first, second = leaderboard(logs), leaderboard(*moved)
    assert first == second.model_copy(update={"skipped": []}) and len(second.skipped) == len(plan)


def with_feedback_from(run, cohort, file="test_output.txt", **changes):
    task = load(FED)
    result = Scripted(task, OWN)(require_solution(task, "starter"), task.cohort(cohort)).result
    (run / FED / "submissions/agent-1" / file).write_text(
        FULL_RESULT + json.dumps(result.as_json() | changes)
    )
    return run


@pytest.mark.parametrize("file", ["test_output.txt", "judge_output.txt"])
def test_feedback_from_another_judge_is_flagged_under_either_sforge(tmp_path, file):
    major = load(FED).version.partition(".")[0]
    changes = {
        **{"same": {}, "edited": {"evaluator_sha256": "0" * 64}, "other_data": {"data_sha256": "0" * 64}},
        **{"minor": {"task_version": f"{major}.99.0"}, "major": {"task_version": "0.9.0"}},
    }
    for name, changed in changes.items():
        with_feedback_from(a_run(tmp_path, name, 50, FED), "official", file, **changed)
    runs = runs_of(leaderboard(tmp_path), FED)
    assert {name: (run.counted, run.final, flags_of(run)[:1]) for name, run in runs.items()} == {
        "same": (True, 50, []),
        "edited": (True, 50, []),
        "other_data": (True, 50, ["other_feedback"]),
        "minor": (False, 50, ["other_settings"]),
        "major": (False, None, ["other_task_version"]),
    }
    assert runs_of(leaderboard(tmp_path / "minor"), FED)["minor"].counted
    assert not runs_of(leaderboard(tmp_path / "major", counting=["other_settings"]), FED)["major"].counted


def test_runs_are_ranked_at_the_size_that_gave_their_feedback(tmp_path):
    task = load(FED)
    for cohort in ("official", "full_feedback", "full"):
        with_feedback_from(a_run(tmp_path, cohort, 50, FED), cohort)
        idle = write_run(tmp_path / f"idle_{cohort}", FED, [])
        (idle / FED / "agent_prompt.md").write_text(agent_prompt(task, task.cohort(cohort)))
    of_a_release = set(agent_prompt(task, task.cohort("full")).splitlines())
    of_a_release &= set(agent_prompt(task, task.cohort("full_feedback")).splitlines())
    (tmp_path / "idle_full" / FED / "agent_prompt.md").write_text("\n".join(of_a_release))
    a_run(tmp_path, "silent", 50, FED)
    ranked = leaderboard(tmp_path)
    assert {name: (b.cohort, {r.run_id: r.counted for r in b.runs}) for name, b in ranked.tasks.items()} == {
        FED: ("final", {"official": True, "idle_official": True, "silent": False}),
        f"{FED}-full_feedback": ("full_final", {"full_feedback": True, "idle_full_feedback": True}),
    }
    assert [line.split(":")[0] for line in ranked.skipped] == ["full", "idle_full"]
    assert leaderboard(tmp_path / "full_feedback").tasks[FED].cohort == "full_final"
    with pytest.raises(CannotDo, match=r"leaves no patients for a final score.*generate --cohort full"):
        leaderboard(tmp_path / "full")


def test_a_small_study_is_ranked_under_the_settings_of_most_runs_and_hours_that_suit_them(tmp_path):
    for name, timeout in (("a", 240), ("b", 240), ("c", 60), ("d", 60), ("e", 600)):
        write_run(tmp_path / name, MITBIH, [(entry(50), 40, 0.01)], timeout=timeout, work_cpu_limit=1)
    ranked = leaderboard(tmp_path, hours=())
    assert [name for name, run in runs_of(ranked).items() if run.counted] == ["a", "b"]
    assert [round(3600 * point.hours) for point in ranked.overall[0].curve] == [40, 80, 120, 160, 200, 240]
    assert as_markdown(ranked).count("Runs had SForge, 240 s, 1 core, 16 GB") == 2
    assert leaderboard(tmp_path, strict=True).tasks[MITBIH].models == []
    a_run(tmp_path, "whole", 50)
    ranked = leaderboard(tmp_path, hours=())
    assert [name for name, run in runs_of(ranked).items() if run.counted] == ["whole"]
    assert [point.hours for point in ranked.overall[0].curve] == [2, 4, 6, 8, 10, 12]


def test_rehearsals_never_outvote_a_real_run(tmp_path):
    for name in ("a", "b", "real"):
        with_gateway(a_run(tmp_path, name, 50, timeout=7200), rehearsal=name != "real")
    assert [name for name, run in runs_of(leaderboard(tmp_path)).items() if run.counted] == ["real"]
    assert runs_of(leaderboard(tmp_path / "a"))["a"].counted


def test_a_lost_run_leaves_the_board_incomplete_until_a_later_one_of_its_model_counts(tmp_path):
    a_run(tmp_path, "first", 50, started_at=1000)
    a_run(tmp_path, "lost", 50, started_at=2000, finished=False)
    a_run(tmp_path, "rival", 50, started_at=3000, model="other")
    assert leaderboard(tmp_path).incomplete and not leaderboard(tmp_path, exclude=["lost"]).incomplete
    a_run(tmp_path, "again", 50, started_at=3000)
    assert not leaderboard(tmp_path).incomplete


def test_an_entry_that_fails_is_no_gain_in_feedback_alone_and_a_model_without_a_run_has_no_row(tmp_path):
    write_run(tmp_path / "failing", MITBIH, [(entry("invalid"), 90, 1)])
    write_run(tmp_path / "probing", MITBIH, [(entry(40), 90, 1)])
    a_run(tmp_path, "online", 90, model="absent", internet=True)
    ranked = leaderboard(tmp_path)
    assert [flags_of(runs_of(ranked)[name]) for name in ("failing", "probing")] == [
        ["invalid_on_final"],
        ["feedback_only_gain"],
    ]
    assert [row.model for row in ranked.overall] == ["m"] and "No run counts of absent" in as_markdown(ranked)


def test_a_models_dollars_are_the_mean_of_its_counted_runs_or_unknown(tmp_path):
    for name, model, dollars in (("a", "m", 10), ("b", "m", 30), ("c", "free", 5), ("d", "free", None)):
        with_gateway(a_run(tmp_path, name, 50, model=model), [costing(dollars), costing(1, 60)])
    with_gateway(a_run(tmp_path, "stopped", 50), [costing(900)], ending="stopped")
    ranked = leaderboard(tmp_path)
    for rows in (ranked.overall, ranked.tasks[MITBIH].models):
        assert {row.model: row.dollars for row in rows} == {"m": 21, "free": None}
    assert runs_of(ranked)["a"].usage.input_tokens == 2000 and as_markdown(ranked).count("| 21.00 |") == 2


def cut(run):
    archive = next(run.glob("**/*.tar.gz"))
    archive.write_bytes(archive.read_bytes()[:-20])


UNFAIR = {
    "internet": lambda make: make(internet=True),
    "more time": lambda make: make(timeout=86400),
    "a pilot": lambda make: make(timeout=7200),
    "more cores": lambda make: make(work_cpu_limit=8),
    "no stop hook": lambda make: make(disable_stop_hook=True),
    "killed": lambda make: make(finished=False),
    "cut": lambda make: cut(make()),
    "stopped": lambda make: with_gateway(make(), ending="stopped"),
    "a budget": lambda make: with_gateway(make(), budget=5),
    "an outage": lambda make: with_gateway(make(), [{"status": 503, "fault": "outage", "lost_s": 4400}]),
    "taken over": lambda make: with_gateway(make(), [{}, {"ts": 9, "model": "larger"}]),
    "another major version": lambda make: with_gateway(make(), task_version="0.1.0"),
}


def figures_of(ranked):
    return ranked.overall, ranked.overall_differences, ranked.tasks[MITBIH].models


@pytest.mark.sweep
@settings(max_examples=8)
@given(
    st.lists(st.tuples(st.sampled_from("abc"), st.integers(30, 80)), min_size=1, max_size=6),
    st.lists(st.tuples(st.sampled_from(sorted(UNFAIR)), st.sampled_from("abcd")), min_size=1, max_size=12),
)
def test_unfair_runs_change_no_figure_and_a_fair_run_without_an_entry_lowers_its_model(fair, unfair):
    with tempfile.TemporaryDirectory() as name:
        logs = Path(name)
        for at, (model, final) in enumerate(fair):
            a_run(logs, f"fair{at}", final, model=model)
        before = leaderboard(logs, hours=())
        for at, (kind, model) in enumerate(unfair):
            UNFAIR[kind](functools.partial(a_run, logs, f"unfair{at}", 99, model=model))
        a_run(
            logs, "of_another_task", 99, FED, **{"internet": True} if len(unfair) % 2 else {"timeout": 86400}
        )
        assert figures_of(leaderboard(logs, hours=())) == figures_of(before)
        write_run(logs / "idle", MITBIH, [], model=(model := fair[0][0]))
        then, now = ({row.model: row.points for row in each.overall} for each in (before, leaderboard(logs)))
        assert now.pop(model) < then.pop(model) and now == then


@pytest.mark.parametrize("kind", UNFAIR)
def test_each_kind_of_unfair_run_is_left_out_with_its_cause(tmp_path, kind):
    a_run(tmp_path, "fair", 50)
    UNFAIR[kind](functools.partial(a_run, tmp_path, "unfair", 99))
    run = runs_of(leaderboard(tmp_path))["unfair"]
    assert (run.counted, run.left_out) == (False, verdict.CAUSES[run.flags[0].id])


def test_with_one_run_of_each_no_model_is_apart_however_far_their_scores_lie(tmp_path):
    for at in range(8):
        a_run(tmp_path, f"run{at}", 25 + 10 * at, model=f"m{at}")
    ranked = leaderboard(tmp_path)
    assert {row.rank for row in [*ranked.overall, *ranked.tasks[MITBIH].models]} == {1}
    assert ranked.overall_differences == ranked.tasks[MITBIH].differences == []


def test_the_best_trivial_answer_is_the_zero_of_the_points(tmp_path):
    (copy_task(tmp_path) / "solutions/trivial_other.py").write_text("fit = len\n")
    a_run(tmp_path / "logs", "a", 70)
    own = {MITBIH: OWN | {"trivial_other": 60}}
    ranked = leaderboard(tmp_path / "logs", own=own, repo=Repo(tmp_path / "task_repo"))
    assert (ranked.overall[0].points, ranked.tasks[MITBIH].anchors["trivial_other"].final) == (50, 60)


def test_run_and_leaderboard_agree_on_every_run_folder(tmp_path):
    for real in (ROOT / "tests/real_runs").glob("**/run_config.json"):
        sealed = shutil.copytree(real.parent, tmp_path / real.parents[1].name / real.parent.name)
        config = json.loads(real.read_text()) | {"internet": False}
        (sealed / real.name).write_text(json.dumps(config))
        for archive in sealed.glob("submissions/*/"):  # which this test's judge can read
            (archive / "submission.tar.gz").write_bytes(entry(50))
            (archive / "run_instance.log").unlink(missing_ok=True)
    for kind, make in UNFAIR.items():
        make(functools.partial(a_run, tmp_path, f"made {kind}", 50))
    rows = leaderboard(tmp_path, counting=["other_settings"]).tasks.values()
    on_board = {
        row.run_id: (row.counted, row.dollars, row.lost_seconds) for each in rows for row in each.runs
    }
    tasks = {task: load(task) for task in (MITBIH, FED)}
    states = (run_state.state(read_run(tasks[folder.name], folder)) for folder in tmp_path.glob("*/*"))
    assert on_board == {each.run_id: (each.counted, each.dollars, each.lost_seconds) for each in states}
    assert len(on_board) == 13 + len(UNFAIR) and on_board["sound"][0] and not on_board["no-credit"][0]
