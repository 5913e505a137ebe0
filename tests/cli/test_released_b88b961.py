"""What users made and stored with commit b88b961 still opens, runs and scores the same."""

import importlib
import json
import shutil

import pytest
from test_released import FREE, holds

from ecg_edgebench.judging.output import Judged
from ecg_edgebench.judging.submissions import pack
from ecg_edgebench.report.documents import read_result
from ecg_edgebench.schema import read_stored
from support import ROOT, cli, judged, load, replace_in, thorough, write_run
from workspaces import workspace

RELEASED = ROOT / "tests/released/b88b961"
OUTPUTS = sorted(RELEASED.glob("output/*.json"))


@pytest.fixture
def home(tmp_path, monkeypatch):
    shutil.copytree(RELEASED / "tasks", tmp_path / "task_repo/tasks")
    shutil.copytree(RELEASED / "cache", tmp_path / "cache")
    (tmp_path / "empty").mkdir()
    monkeypatch.setenv("ECG_EDGEBENCH_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("ECG_EDGEBENCH_MIRROR", str(tmp_path / "empty"))
    return tmp_path


def stored(name):
    return json.loads((RELEASED / f"output/{name}.json").read_text())


def test_conditions_that_were_true_are_now_the_unpredictable_ones(home):
    def final():
        return judged("starter", task="new_beats", cohort="final", cwd=home)["score"]

    as_released = final()
    replace_in(home / "task_repo/tasks/new_beats/task.yaml", "conditions: true", "conditions: unpredictable")
    assert final() == as_released != stored("beats_final")["score"]


def test_every_import_path_still_gives_its_functions_and_classes():
    for path, names in json.loads((RELEASED / "names.json").read_text()).items():
        assert [name for name in names if not hasattr(importlib.import_module(path), name)] == [], path
    assert importlib.import_module("runtime.trial") is importlib.import_module("runtime.running.trial")


@pytest.mark.parametrize(
    ("name", "command"),
    [
        ("beats", "judge new_beats starter"),
        ("recordings", "judge new_recordings reference"),
        ("own_outcome", "judge own_outcome starter"),
        ("own_keys", "judge own_keys starter"),
        ("own_keys_audit", "audit own_keys starter --against trivial"),
        *thorough(("own_keys_compare", "compare own_keys trivial starter")),
    ],
)
def test_a_command_gives_what_it_gave_from_the_cache_that_it_left(home, name, command):
    done = cli(*command.split(), "--json", cwd=home)
    assert holds(json.loads(done.stdout), stored(name), FREE | {"evaluator_sha256"}), done.stdout
    assert "warning" not in done.stderr


def test_its_runs_get_the_final_scores_that_they_had(home):
    for number, (model, answer) in enumerate([("near", 65), ("near", 62), ("far", 20)]):
        source = f"fit = len\ndef predict(model, recording): return {answer}\n".encode()
        write_run(home / f"logs/run-{number}", "own_keys", [(pack({"model.py": source}), 10, 1)], model=model)
    board = json.loads(cli("leaderboard", "logs", "--no-docker", "--json", cwd=home).stdout)
    now, then = (
        [(run["final"], run["interval"]) for run in each["tasks"]["own_keys"]["runs"]]
        for each in (board, stored("leaderboard"))
    )
    assert now == then


def test_a_cached_part_is_bound_to_its_builder_from_its_first_use(home):
    judged("trivial", task="own_keys", cohort="official", cwd=home)
    replace_in(home / "task_repo/tasks/own_keys/public/data.py", '["lead"] =', '["leads"] =')
    assert "has no folder clinic/1" in cli("judge", "own_keys", "trivial", cwd=home).stderr


def test_the_tasks_generate_and_validate_and_their_workspaces_work(home):
    shutil.rmtree(home / "task_repo/tasks/own_outcome")
    assert cli("generate", cwd=home).returncode == 0
    done = cli("validate", "--json", cwd=home)
    assert json.loads(done.stdout)["counts"]["failed"] == 0, done.stdout
    python = workspace(load("new_beats", home / "task_repo"), home / "work")
    assert "3 of 3 gates" in python("score.py", "--check").stdout


@pytest.mark.parametrize(
    ("name", "score", "interval"),
    [
        ("ptbxl_age", 14.2846, [12.2562, 16.3102]),
        ("ptbxl_sex", 83.3878, [72.7372, 92.5009]),
        ("qrs_detection", 93.6194, [88.2437, 98.1179]),
    ],
)
def test_an_example_keeps_its_pins_and_its_score(mirror, tmp_path, name, score, interval):
    shutil.copytree(RELEASED / "examples" / name, tmp_path / "task_repo/tasks" / name)
    result = judged("starter", task=name, cohort="official", cwd=tmp_path)
    assert [result["score"], *result["metrics"]["interval"]] == pytest.approx([score, *interval], abs=1e-3)


def test_stored_results_and_the_leaderboard_open_whole_and_make_a_page(home):
    for file in OUTPUTS:
        assert holds(read_result(file).as_json(), json.loads(file.read_text())), file
    results = sorted(RELEASED.glob("cache/.results/*/*.json"))
    assert results and all(
        holds(read_stored(Judged, f).as_json(), json.loads(f.read_text())) for f in results
    )
    assert {entry["kind"] for entry in json.loads(cli("cache", "--json", cwd=home).stdout)["entries"]} == {
        "part",
        "results",
    }
    assert cli("report", *OUTPUTS, "--out", home / "page.html").returncode == 0
    assert all(text in (home / "page.html").read_text() for text in ("near", "Verdict", "Confusion matrix"))
