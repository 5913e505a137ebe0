"""What users made and stored with an earlier release still opens, runs and scores the same."""

import importlib
import json
import shutil

import pytest

import upgrading
from ecg_edgebench.delivery.ledgers import FileLedger
from ecg_edgebench.judging.output import Judged
from ecg_edgebench.judging.part_folders import part_folder
from ecg_edgebench.judging.staging import staged
from ecg_edgebench.judging.submissions import pack
from ecg_edgebench.report.documents import read_result
from ecg_edgebench.results import Validation
from ecg_edgebench.schema import read_stored
from support import FED, MITBIH, cli, judged, load, replace_in, thorough, write_run
from upgrading import RELEASED
from workspaces import workspace

SECOND, THIRD = RELEASED / "b88b961", RELEASED / "79567ca"
OUTPUTS = sorted(RELEASED.glob("**/output/*.json"))
# These may differ: words, times, the machine's guards, the judge's name, and strips, which are drawings.
FREE = {"seconds", "reason", "notes", "isolation", "evaluator_sha256", "strips"}


@pytest.fixture
def home(tmp_path, monkeypatch):
    """Each release's tasks with the caches that it left, and no source."""
    tasks = shutil.copytree(THIRD / "tasks", tmp_path / "task_repo/tasks")
    upgrading.own_parts(tasks)
    upgrading.own_keys(tasks)
    for release in (RELEASED, SECOND, THIRD):
        shutil.copytree(release / "cache", tmp_path / "cache", dirs_exist_ok=True)
    (tmp_path / "empty").mkdir()
    monkeypatch.setenv("ECG_EDGEBENCH_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("ECG_EDGEBENCH_MIRROR", str(tmp_path / "empty"))
    return tmp_path


def holds(new, old, free=()):
    """Whether `new` has every value of `old`. It may have more keys."""
    if isinstance(old, dict):
        return all(key in new and (key in free or holds(new[key], value, free)) for key, value in old.items())
    if isinstance(old, list):
        return len(new) == len(old) and all(holds(a, b, free) for a, b in zip(new, old, strict=True))
    return new == (pytest.approx(old, abs=1e-3) if isinstance(old, float) else old)


def stored(name):
    return json.loads((RELEASED / f"{name}.json").read_text())


@pytest.mark.parametrize(
    ("name", "command"),
    [
        ("79567ca/output/beats", "judge new_beats starter"),
        ("79567ca/output/beats_final", "judge new_beats starter --cohort final"),
        ("79567ca/output/recordings", "judge new_recordings reference"),
        ("79567ca/output/recordings_final", "judge new_recordings reference --cohort final"),
        ("79567ca/output/own_pins", "judge own_pins starter"),
        ("79567ca/output/own_pins_audit", "audit own_pins starter --against trivial --no-docker"),
        ("b88b961/output/own_keys", "judge own_keys starter"),
        ("output/own_parts", "judge own_parts starter"),
        ("output/federated", "judge fed starter --cohort smoke"),
        *thorough(
            ("b88b961/output/own_keys_audit", "audit own_keys starter --against trivial"),
            ("b88b961/output/own_keys_compare", "compare own_keys trivial starter"),
            ("output/own_parts_audit", "audit own_parts starter --against trivial"),
        ),
    ],
)
def test_a_command_gives_what_it_gave_from_the_cache_that_it_left(home, name, command):
    done = cli(*command.split(), "--json", cwd=home)
    assert holds(json.loads(done.stdout), stored(name), FREE), done.stdout
    assert "warning" not in done.stderr


def test_an_old_task_is_told_of_the_changelog_and_each_path_in_its_table_exists(home):
    shutil.copytree(RELEASED / "tasks/own_parts", home / "task_repo/tasks/own_parts", dirs_exist_ok=True)
    done = cli("judge", "own_parts", "starter", cwd=home)
    assert done.returncode == 2 and "CHANGELOG.md lists the imports" in done.stderr
    moved = upgrading.moved_imports()
    assert len(moved) > 30
    for old, new in moved.items():
        assert hasattr(importlib.import_module(new), old.partition(" import ")[2] or "__name__"), old


def test_a_repos_copy_of_an_earlier_runtime_is_refused_until_it_is_deleted(home):
    (home / "task_repo/runtime").mkdir()
    done = cli("judge", "own_pins", "starter", cwd=home)
    assert done.returncode == 2 and "is a copy of an earlier release's. Delete it" in done.stderr


def test_conditions_that_were_true_are_now_the_unpredictable_ones(home):
    replace_in(home / "task_repo/tasks/new_beats/task.yaml", "conditions: unpredictable", "conditions: true")
    result = judged("starter", task="new_beats", cohort="final", cwd=home)
    assert result["score"] == stored("79567ca/output/beats_final")["score"]


def test_a_released_cache_is_renamed_once_and_then_bound_to_its_builder(home):
    task, cache = load("own_parts", home / "task_repo"), home / "cache/own_parts"
    (released,) = cache.glob("hidden-*")
    manifest = (released / "manifest.json").read_text()
    assert part_folder(task, task.parts["hidden"], {}, cache) == released  # looking changes nothing
    with staged(task, task.official, data=cache) as stage:
        found = stage.folders["hidden"]
    assert (found / "manifest.json").read_text() == manifest and not released.exists()
    assert part_folder(task, task.parts["hidden"], {}, cache) == found
    replace_in(task.folder / "public/data.py", "% 90", "% 80")
    assert "has no folder rates/1" in cli("judge", "own_parts", "trivial", cwd=home).stderr


def test_its_runs_get_the_final_scores_that_they_had(home):
    for number, (model, answer) in enumerate([("near", 65), ("near", 62), ("far", 20)]):
        source = f"fit = len\ndef predict(model, recording): return {answer}\n".encode()
        write_run(home / f"logs/run-{number}", "own_keys", [(pack({"model.py": source}), 10, 1)], model=model)
    board = json.loads(cli("leaderboard", "logs", "--no-docker", "--json", cwd=home).stdout)
    now, then = (
        [(run["final"], run["interval"]) for run in each["tasks"]["own_keys"]["runs"]]
        for each in (board, stored("b88b961/output/leaderboard"))
    )
    assert now == then


def test_the_tasks_generate_and_validate_and_their_workspaces_work(home):
    for name in ("own_keys", "new_recordings"):  # which are like own_pins
        shutil.rmtree(home / "task_repo/tasks" / name)
    assert cli("generate", cwd=home).returncode == 0
    done = cli("validate", "--json", cwd=home)
    assert json.loads(done.stdout)["counts"]["failed"] == 0, done.stdout
    assert "max_submissions: 30" in (home / "sforge/experiment.yaml").read_text()
    python = workspace(load("new_beats", home / "task_repo"), home / "work")
    assert "3 of 3 gates" in python("score.py", "--check").stdout


@pytest.mark.parametrize(
    ("name", "pins", "score"),
    [
        ("denoising", None, 0.19755),
        ("ptbxl_age", None, 14.2846),
        ("qrs_detection", None, 93.6194),
        *thorough(
            ("ptbxl_sex", None, 83.3878), ("ptbxl_age", SECOND, 14.2846), ("qrs_detection", SECOND, 93.6194)
        ),
    ],
)
def test_an_example_keeps_its_pins_and_its_score(mirror, tmp_path, name, pins, score):
    for release in filter(None, (THIRD, pins)):
        shutil.copytree(release / "examples" / name, tmp_path / "task_repo/tasks" / name, dirs_exist_ok=True)
    result = judged("starter", task=name, cohort="official", cwd=tmp_path)
    assert result["score"] == pytest.approx(score, rel=5e-5)


@pytest.mark.thorough
def test_the_first_guides_task_keeps_its_pins_and_its_score(mirror, tmp_path):
    for source in (THIRD / "tasks/new_beats", RELEASED / "tasks/svdb_beats"):
        shutil.copytree(source, tmp_path / "task_repo/tasks/svdb_beats", dirs_exist_ok=True)
    result = judged("starter", task="svdb", cohort="official", cwd=tmp_path)
    assert (result["score"], result["metrics"]["interval"]) == (41.7948, [34.1756, 50.568])


def test_stored_results_open_whole_and_make_a_page_without_their_tasks(tmp_path):
    for file in OUTPUTS:
        assert holds(read_result(file).as_json(), json.loads(file.read_text())), file
    assert cli("report", *OUTPUTS, "--out", tmp_path / "page.html").returncode == 0
    page = (tmp_path / "page.html").read_text()
    shown = ("Confusion matrix", "Typical errors", "Label skew", "Shortcuts", "over time", "Verdict", "near")
    assert [text for text in shown if text not in page] == []


def test_cached_results_open_whole_and_are_listed(home):
    results = sorted(RELEASED.glob("*/cache/.results/*/*.json"))
    assert len(results) > 8
    for file in results:
        assert holds(read_stored(Judged, file).as_json(), json.loads(file.read_text())), file
    entries = json.loads(cli("cache", "--json", cwd=home).stdout)["entries"]
    assert {entry["kind"] for entry in entries} == {"part", "results"}


def test_stored_ledgers_and_reports_open_whole():
    for model, name, added in (
        (FileLedger, "provenance/files.json", {"platform": "linux/amd64"}),
        (Validation, "validation_report.json", {}),
    ):
        file = RELEASED / "delivery" / name
        assert read_stored(model, file).as_json() == json.loads(file.read_text()) | added


@pytest.mark.parametrize("task_id", [MITBIH, *thorough(FED)])
def test_a_pinned_part_is_found_under_any_name_that_an_earlier_release_gave_it(task_id, mirror, tmp_path):
    task = load(task_id)
    assert all(p.pin.recipe_sha256 == p.recipe_sha256(task.protocol) for p in task.parts.values() if p.pin)
    cache = {"ECG_EDGEBENCH_CACHE": tmp_path / "cache"}
    score = judged("trivial", task=task_id, cohort="official", env=cache)["score"]
    for folder in list((tmp_path / "cache" / task_id).glob("[!.]*")):
        folder.rename(folder.with_name(f"{folder.name.rpartition('-')[0]}-earlier"))
    offline = cache | {"ECG_EDGEBENCH_MIRROR": tmp_path / "none"}
    assert judged("trivial", task=task_id, cohort="official", env=offline)["score"] == score
