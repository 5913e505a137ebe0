"""Which runs count, and what a leaderboard makes of them."""

import json
import math
import shutil
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from board_support import OWN, Scripted, a_run, entry, leaderboard
from ecg_edgebench.errors import CannotDo
from ecg_edgebench.judging.output import FULL_RESULT
from ecg_edgebench.judging.submissions import require_solution
from ecg_edgebench.report import captions
from ecg_edgebench.report.markdown import as_markdown
from ecg_edgebench.results import Scale
from ecg_edgebench.task.instructions import agent_prompt
from support import FED, MITBIH, load, write_run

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
        "lost": (False, None, ["not_judged"]),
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
    assert (ranked.tasks[MITBIH].models, ranked.overall[0].rank) == ([], None)
    assert "only of m (not judged" in as_markdown(ranked)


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
    assert leaderboard(tmp_path).tasks[MITBIH].models[0].runs == 5
    ranked = leaderboard(tmp_path, strict=True, exclude=["unwanted"])
    assert (ranked.tasks[MITBIH].models[0].final, runs_of(ranked)["unwanted"].final) == (50, 60)
    assert captions.left_out(ranked.tasks.values()) == (
        "Runs not counted: online of m (strict ranking: internet_on); "
        "sender of m (strict ranking: rows_sent); "
        "short of m (strict ranking: other_settings); unwanted of m (excluded by the maintainer)."
    )
    with pytest.raises(CannotDo, match="Did you mean 'unwanted'"):
        leaderboard(tmp_path, exclude=["unwnated"])


def test_efforts_are_separate_rows(tmp_path):
    for effort, final in ((None, 50), ("low", 30), ("max", 70)):
        a_run(tmp_path, str(effort), final, effort=effort)
    ranked = leaderboard(tmp_path)
    assert [(row.effort, row.rank) for row in ranked.overall] == [("max", 1), (None, 2), ("low", 3)]
    assert as_markdown(ranked).count("rest on the patients alone") == 2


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
        ("b", {MITBIH: -50, FED: -25}, -37.5, 2),
        ("partial", {MITBIH: 100}, None, None),
    ]
    before = 100 * math.log(1.5 / 4) / math.log(16) / 2
    assert [point.points for point in ranked.overall[0].curve] == pytest.approx([before, 100], abs=1e-3)
    assert ranked.overall_differences[0].gain == 137.5


def test_an_error_in_millivolts_keeps_its_digits(tmp_path):
    for model, error in (("a", 0.18123), ("b", 0.18771)):
        a_run(tmp_path, model, error, model=model)
    ranked = leaderboard(tmp_path, scales={MITBIH: MILLIVOLTS})
    board = ranked.tasks[MITBIH]
    assert (board.models[0].final, board.differences[0].gain) == (0.18123, 0.00648)
    assert any(round(edge, 4) != edge for row in board.models for edge in row.interval)
    assert "| 0.1812 |" in as_markdown(ranked) and "by 0.0065 (0.00" in as_markdown(ranked)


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
    changes = {"same": {}, "older": {"task_version": "1.0.0"}, "edited": {"evaluator_sha256": "0" * 64}}
    for name, changed in changes.items():
        with_feedback_from(a_run(tmp_path, name, 50, FED), "official", file, **changed)
    runs = runs_of(leaderboard(tmp_path), FED)
    assert runs["same"].flags == [] and all(run.counted for run in runs.values())
    assert "from version 1.0.0 on official" in runs["older"].flags[0].message
    assert "from another evaluator" in runs["edited"].flags[0].message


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
