"""What users made and stored with an earlier release still opens, runs and scores the same."""

import json
import shutil

import pytest

from ecg_edgebench.delivery.ledgers import FileLedger
from ecg_edgebench.judging.output import read_output
from ecg_edgebench.judging.staging import part_folder, staged
from ecg_edgebench.report.documents import read_result
from ecg_edgebench.results import Validation
from ecg_edgebench.schema import read_stored
from support import FED, MITBIH, ROOT, cli, judged, load, thorough

RELEASED = ROOT / "tests/released"
OUTPUTS = sorted(RELEASED.glob("output/*.json"))
# These may differ: words, times, the machine's guards, and strips, which are drawings.
FREE = {"seconds", "reason", "notes", "isolation", "strips"}


@pytest.fixture
def home(tmp_path):
    tasks = tmp_path / "task_repo/tasks"
    for name in ("made_new", "own_parts"):
        shutil.copytree(RELEASED / "tasks" / name, tasks / name)
    shutil.copytree(RELEASED / "cache", tmp_path / "cache")
    (tmp_path / "empty").mkdir()
    return tmp_path


def holds(new, old, free=()):
    """Whether `new` has every value of `old`. It may have more keys."""
    if isinstance(old, dict):
        return all(key in new and (key in free or holds(new[key], value, free)) for key, value in old.items())
    if isinstance(old, list):
        return len(new) == len(old) and all(holds(a, b, free) for a, b in zip(new, old, strict=True))
    return new == (pytest.approx(old, abs=1e-3) if isinstance(old, float) else old)


@pytest.mark.parametrize(
    ("name", "command"),
    [
        ("made_new", "judge made starter"),
        ("invalid", "judge made empty"),
        ("compare", "compare made"),
        ("audit", "audit made reference"),
        ("own_parts", "judge own starter"),
        ("own_parts_audit", "audit own starter --against trivial"),
        ("federated", "judge fed starter --cohort smoke"),
    ],
)
def test_a_command_gives_what_it_gave_from_the_cache_that_it_left(home, name, command):
    offline = {"ECG_EDGEBENCH_CACHE": home / "cache", "ECG_EDGEBENCH_MIRROR": home / "empty"}
    now = json.loads(cli(*command.split(), "--json", cwd=home, env=offline).stdout)
    assert holds(now, json.loads((RELEASED / f"output/{name}.json").read_text()), FREE), now


def test_a_released_cache_is_renamed_once_and_then_bound_to_its_protocol(home):
    task, cache = load("own", home / "task_repo"), home / "cache/own_parts"
    (released,) = cache.glob("hidden-*")
    manifest = (released / "manifest.json").read_text()
    assert part_folder(task, task.parts["hidden"], {}, cache) == released  # looking changes nothing
    with staged(task, task.cohort("official"), data=cache) as stage:
        found = stage.folders["hidden"]
    assert (found / "manifest.json").read_text() == manifest and not released.exists()
    assert part_folder(task, task.parts["hidden"], {}, cache) == found


def test_the_tasks_generate_and_validate_and_keep_their_cap(home):
    assert cli("generate", cwd=home).returncode == 0
    assert json.loads(cli("validate", "--json", cwd=home).stdout)["counts"]["passed"] == 15
    assert "max_submissions: 30" in (home / "sforge/experiment.yaml").read_text()


def test_the_guides_task_keeps_its_pins_and_its_score(home, mirror):
    task = shutil.copytree(RELEASED / "tasks/made_new", home / "task_repo/tasks/svdb_beats")
    shutil.copytree(RELEASED / "tasks/svdb_beats", task, dirs_exist_ok=True)
    result = judged("starter", task="svdb", cohort="official", cwd=home)
    assert (result["score"], result["metrics"]["interval"]) == (41.7948, [34.1756, 50.568])


@pytest.mark.parametrize("file", OUTPUTS, ids=lambda file: file.stem)
def test_a_stored_result_opens_whole(file):
    assert holds(read_result(file).as_json(), json.loads(file.read_text()))


def test_stored_results_make_a_page_without_their_tasks(tmp_path):
    assert cli("report", *OUTPUTS, "--out", tmp_path / "page.html").returncode == 0
    page = (tmp_path / "page.html").read_text()
    assert all(
        text in page
        for text in ("Confusion matrix", "Typical errors", "Label skew", "Shortcuts", "over time")
    )


def test_stored_ledgers_and_reports_open_whole():
    for model, name, added in (
        (FileLedger, "provenance/files.json", {"platform": "linux/amd64"}),
        (Validation, "validation_report.json", {}),
    ):
        file = RELEASED / "delivery" / name
        assert read_stored(model, file).as_json() == json.loads(file.read_text()) | added


def test_a_repos_own_copy_of_the_first_runtime_still_gets_its_interval():
    printed = json.loads((RELEASED / "output/made_new.json").read_text())
    interval, records = printed["metrics"].pop("interval"), printed["metrics"]["per_record"]
    counts = [[[record["per_class"]["N"]["beats"], 0, 0]] for record in records]
    printed |= {"fault": None, "tally": {"classes": ["N"], "average": "macro", "counts": counts}}
    assert read_output(json.dumps(printed | {"score": 100})).result.interval == [100, 100] != interval
    assert "not the F1 of its counts" in read_output(json.dumps(printed)).result.unsupported


@pytest.mark.parametrize("task_id", [MITBIH, *thorough(FED)])
def test_a_pinned_part_is_found_under_the_name_that_an_earlier_release_gave_it(task_id, mirror, tmp_path):
    task = load(task_id)
    assert all(p.pin.recipe_sha256 == p.recipe_sha256(task.protocol) for p in task.parts.values() if p.pin)
    cache = {"ECG_EDGEBENCH_CACHE": tmp_path / "cache"}
    score = judged("trivial", task=task_id, cohort="official", env=cache)["score"]
    for folder in list((tmp_path / "cache" / task_id).glob("[!.]*")):
        folder.rename(folder.with_name(f"{folder.name.rpartition('-')[0]}-earlier"))
    offline = cache | {"ECG_EDGEBENCH_MIRROR": tmp_path / "none"}
    assert judged("trivial", task=task_id, cohort="official", env=offline)["score"] == score
