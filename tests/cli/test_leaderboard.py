"""`leaderboard` on runs as SForge leaves them, and the cache of results."""

import json
import os
import signal
import subprocess
import sys

import pytest

from ecg_edgebench.errors import CannotDo
from ecg_edgebench.judging.judge import Judge
from ecg_edgebench.judging.runners import Here
from ecg_edgebench.judging.submissions import pack, require_solution, solution_files
from stopping import as_in_a_terminal
from support import cli, judged, load, replace_in, write_run

PICKY = b"fit = len\ndef predict(m, r): return ['N'] * len(r.beats) if r.leads[0] == 'MLII' else 1 / 0"


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("ECG_EDGEBENCH_CACHE", str(tmp_path / "cache"))


def stored(tmp_path):
    return {file: file.stat().st_mtime_ns for file in tmp_path.glob("cache/.results/*/*.json")}


def test_each_run_is_a_row_and_nothing_is_judged_twice(new_task, tmp_path):
    starter, reference = (solution_files(new_task, name) for name in ("starter", "reference"))
    marked, runs = pack(reference | {"FINAL": b""}), tmp_path / "logs/runs"
    write_run(runs / "a1", "mine", [(pack(starter), 53, 1), (pack(reference), 99, 5)], model="good")
    write_run(runs / "a2", "mine", [(marked, 98, 3), (pack(starter), 99, 4), (marked, 1, 13)], model="good")
    write_run(runs / "b", "mine", [(pack(starter | {"x.md": b""}), 100, 10)], model="probing")
    write_run(runs / "c", "mine", [(b"", None, 1)], model="failing")
    write_run(runs / "d", "mine", [(pack({"model.py": PICKY}), 28, 1)], model="picky")
    write_run(runs / "e", "another_benchmarks_task", [(b"", 1, 1)])
    (runs / "d/mine/submissions/agent-1/test_output.txt").write_text("a result block, and no more")
    write_run(tmp_path / "logs/backup/a1", "mine", [(pack(starter), 53, 1)], model="good", finished=False)
    command = ["leaderboard", "logs", "logs/runs/a1", "--no-docker", "--jobs", 2, "--json", "--out", "board"]
    done = cli(*command, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    whole = json.loads(done.stdout)
    board, rows = whole["tasks"]["mine"], {run["run_id"]: run for run in whole["tasks"]["mine"]["runs"]}
    final = judged("reference", task="mine", cohort="final", cwd=tmp_path)
    assert (rows["a1"]["final"], rows["a1"]["interval"]) == (final["score"], final["metrics"]["interval"])
    assert {
        name: (run["round"], run["feedback"], [f["id"] for f in run["flags"]]) for name, run in rows.items()
    } == {
        "a1": ("agent-2", 99, []),
        "a2": ("agent-1", 99, ["late_rounds"]),
        "b": ("agent-1", 100, ["feedback_only_gain"]),
        "c": (None, None, ["no_entry"]),
        "d": ("agent-1", 28, ["invalid_on_final", "other_feedback"]),
    }
    assert rows["c"]["final"] == rows["d"]["final"] == board["trivial"] > 0
    assert [point["final"] for point in rows["b"]["curve"]] == [board["trivial"]] * 4 + [board["starter"]] * 2
    assert [(m["model"], m["runs"], m["rank"]) for m in board["models"]] == [
        ("good", 2, 1),
        ("probing", 1, 2),
        ("failing", 1, 3),
        ("picky", 1, 3),
    ]
    assert board["models"][0]["curve"][0]["final"] == pytest.approx(
        (board["trivial"] + board["starter"]) / 2, abs=1e-3
    )
    assert "another_benchmarks_task" in whole["skipped"][0] and "backup/a1" in whole["skipped"][1]
    assert [(row["model"], row["points"]) for row in whole["overall"][:2]] == [("good", 100), ("probing", 0)]
    assert (board["reference"], len(board["differences"]), whole["incomplete"]) == (final["score"], 6, False)
    for row in (rows["a2"], rows["b"]):
        again = cli(*row["command"].split()[1:], "--json", "--task-repo", tmp_path, cwd=tmp_path / "board")
        assert json.loads(again.stdout)["score"] == row["final"]
    assert (
        cli(*rows["d"]["command"].split()[1:], "--task-repo", tmp_path, cwd=tmp_path / "board").returncode
        == 1
    )
    names = {
        "index.html",
        "mine-final.svg",
        "mine-feedback.svg",
        "overall.svg",
        "entries",
        "pages",
        ".board.json",
    }
    names |= {"overall.csv", "runs.csv", "differences.csv"}
    assert set(os.listdir(tmp_path / "board")) == names | {
        f"leaderboard.{end}" for end in ("csv", "md", "tex", "json")
    }
    before = stored(tmp_path)
    assert len(before) == 5 + 1  # distinct submissions on `final`, and the starter on `official`
    assert cli(*command, cwd=tmp_path).stdout == done.stdout
    assert cli("compare", "mine", "starter", "reference", "--cohort", "final", cwd=tmp_path).returncode == 0
    assert stored(tmp_path) == before
    without = [word for run in ("a2=a repeat", "b", "d") for word in ("--exclude", run)]
    printed = cli(
        "leaderboard", "logs", "--no-docker", "--strict", *without, "--out", "board", cwd=tmp_path
    ).stdout
    assert printed.startswith("Overall") and "1 (excluded by the maintainer: a repeat): a2 of good" in printed
    assert os.listdir(tmp_path / "board/entries") == [f"{rows['a1']['entry_sha256']}.tar.gz"]


def test_an_interrupted_study_goes_on_where_it_stopped(new_task, tmp_path):
    trivial = solution_files(new_task, "trivial")
    for number in range(3):
        write_run(tmp_path / f"logs/{number}", "mine", [(pack(trivial | {f"{number}.md": b""}), 28, 1)])
    command = ["leaderboard", "logs", "--no-docker", "--jobs", "1", "--json"]
    options = {"cwd": tmp_path, "stderr": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    options["preexec_fn"] = as_in_a_terminal
    with subprocess.Popen([sys.executable, "-m", "ecg_edgebench", *command], **options) as first:
        next(line for line in first.stderr if "judged 1 of 3" in line)
        first.send_signal(signal.SIGINT)
        assert (first.wait(60), "Interrupted" in first.stdout.read()) == (2, True)
    before = stored(tmp_path)
    board = json.loads(cli(*command, cwd=tmp_path).stdout)["tasks"]["mine"]
    assert 4 <= len(before) < len(stored(tmp_path)) == 7 and before.items() < stored(tmp_path).items()
    assert [run["flags"] for run in board["runs"]] == [[]] * 3


class Counting(Here):
    """Counts its runs, and spoils the first few as a busy or broken machine would."""

    def __init__(self, *spoilt):
        super().__init__()
        self.calls, self.spoilt = 0, list(spoilt)

    def run(self, *arguments):
        self.calls += 1
        changes = self.spoilt.pop() if self.spoilt else {}
        return json.dumps(json.loads(super().run(*arguments)) | changes)


def test_the_cache_keeps_no_fault_and_follows_the_evaluator_and_the_data(new_task):
    runner, trivial = Counting({"fault": "The disk is full."}), require_solution(new_task, "trivial")

    def calls_after_judging():
        task = load("mine", new_task.repo.root)
        Judge(task, runner)(trivial, task.cohort("smoke"))
        return runner.calls

    with pytest.raises(CannotDo, match="disk is full"):
        calls_after_judging()
    assert (calls_after_judging(), calls_after_judging()) == (2, 2)
    replace_in(new_task.folder / "judge/evaluator.py", "def evaluate", "CHANGED = 1\ndef evaluate")
    assert calls_after_judging() == 3
    replace_in(new_task.folder / "task.yaml", "b3, b4]", "b3, b5]")
    assert calls_after_judging() == 4


def test_an_unconfined_result_is_not_served_for_a_runs_submission(new_task):
    trivial, smoke, strict = require_solution(new_task, "trivial"), new_task.cohort("smoke"), Counting()
    Judge(new_task, Counting({"isolation": {"seccomp": False}}))(trivial, smoke)
    assert Judge(new_task, strict).known(trivial.sha256, smoke)
    strict.untrusted = True
    assert Judge(new_task, strict).known(trivial.sha256, smoke) is None


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["nowhere"], "Give an SForge log folder"),
        (["logs", "--hours", "2,four"], "between commas"),
        (["logs", "--no-docker"], "is no task of"),
        (["logs", "--strict", "--count", "other_settings"], "contradicts"),
    ],
)
def test_what_cannot_be_ranked_is_refused_with_the_cause(tmp_path, arguments, said):
    write_run(tmp_path / "logs/a", "unknown_here", [])
    done = cli("leaderboard", *arguments, cwd=tmp_path)
    assert (done.returncode, said in done.stderr) == (2, True)
