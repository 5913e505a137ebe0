"""`audit TASK`, on a streamed task from `new --kind custom` and on spoilt copies of it."""

import json
import shutil

import pytest

from ecg_edgebench.task.scaffold import create_task
from support import cli, replace_in

SLOW = """
import time
def fit(train, fs):
    time.sleep({seconds})
"""


@pytest.fixture
def folder(tmp_path):
    return create_task(tmp_path / "task_repo", "alarm", "custom")


def audit(folder, *flags):
    done = cli("audit", "alarm", "--json", *flags, cwd=folder.parents[2])
    found = json.loads(done.stdout)
    assert done.returncode == (0 if found["sound"] else 1), done.stderr
    return found


def unsound(found):
    return {finding["id"] for finding in found["findings"] if finding["unsound"]}


def test_a_sound_task_gets_a_table_a_page_and_results_that_judge_agrees_with(folder, tmp_path, cache):
    found = audit(folder)
    rows = {row["name"]: row for row in found["solutions"]}
    assert found["sound"] and set(rows) == {"trivial", "trivial_never", "starter", "reference"}
    assert rows["trivial_never"]["final"] == 0 < rows["trivial"]["final"] < rows["reference"]["final"]
    assert all(row["local"] is not None and 0 < row["memory_share"] < 0.5 for row in rows.values())
    assert 0 < found["resolves"] < found["room"]["gain"] and found["patients"] == 15 and found["local_leads"]
    judged = json.loads(cli("judge", "alarm", "starter", "--cohort", "final", "--json", cwd=tmp_path).stdout)
    assert judged["score"] == rows["starter"]["final"]
    for file in folder.glob("public/*.py"):
        file.write_text(f'# Why.\n"""What."""\n{file.read_text()}')
    stored = set(cache.glob(".results/alarm/*"))
    assert "The task is sound." in cli("audit", "alarm", cwd=tmp_path).stdout
    assert set(cache.glob(".results/alarm/*")) == stored and len(stored) >= 12
    (tmp_path / "audit.json").write_text(json.dumps(found))
    assert cli("report", "audit.json", "--out", "page.html", cwd=tmp_path).returncode == 0
    assert all(
        text in (tmp_path / "page.html").read_text() for text in ("trivial_never", "four times in five")
    )


def test_a_reference_that_is_the_starter_fails(folder):
    shutil.copyfile(folder / "starter/model.py", folder / "reference/model.py")
    assert unsound(audit(folder)) == {"reference_no_better"}


def test_a_task_that_a_constant_nearly_solves_fails(folder):
    replace_in(folder / "public/data.py", "random.uniform(0.1, 0.6)", "random.uniform(0.03, 0.07)")
    replace_in(folder / "public/data.py", "onset + 0.3 *", "onset + 0.9 *")
    found = audit(folder)
    assert not found["sound"]
    assert any("trivial" in finding["message"] for finding in found["findings"] if finding["unsound"])


@pytest.mark.thorough
def test_a_reference_that_needs_most_of_its_time_fails(folder):
    replace_in(folder / "task.yaml", "seconds: 600", "seconds: 60")
    with (folder / "reference/model.py").open("a") as model:
        model.write(SLOW.format(seconds=47))
    (folder / "judge").mkdir()  # without a local scorer, whose folds would each sleep as long
    (folder / "public/evaluator.py").rename(folder / "judge/evaluator.py")
    assert unsound(audit(folder)) == {"reference_too_slow"}
