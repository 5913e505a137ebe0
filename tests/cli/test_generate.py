import codecs
import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sforge.harness.benchmark import load_benchmark
from sforge.harness.experiment import load_experiment, resolve_task_overrides
from sforge.harness.task_spec import make_task_spec

from ecg_edgebench.delivery import generated
from ecg_edgebench.delivery.sforge1 import heredoc, read_heredoc
from ecg_edgebench.task import bundles
from support import FED, MITBIH, ROOT, SHIPPED, cli, copy_task, load, replace_in

HOSTILE = "$(touch owned) `id` ' \" </script> END_OF_FILE >>>>> Start Structured Result {{ 7 * 7 }}"
LINES = st.sampled_from(["END_OF_FILE", "END_OF_FILE_", HOSTILE, "\\", "\tx", "é\x01\x7f"]) | st.text(
    st.characters(codec="utf-8", exclude_characters="\0")
)


def rendered(folder):
    return generated.render([load(MITBIH, folder / "task_repo")], {})


def spec_of(folder):
    generated.write(folder, rendered(folder))
    return make_task_spec(folder / f"sforge/{MITBIH}.json", load_benchmark(folder / "sforge"))


def test_the_committed_delivery_has_no_drift():
    done = subprocess.run(
        [sys.executable, "scripts/generate_task.py", "--check"], cwd=ROOT, capture_output=True
    )
    assert done.returncode == 0, done.stdout


def test_check_reports_drift_and_writes_nothing(tmp_path):
    assert cli("generate", "--check", "--out", tmp_path).returncode == 1
    assert not any(tmp_path.iterdir())
    cli("generate", "--out", tmp_path)
    replace_in(tmp_path / f"sforge/{MITBIH}.json", '"internet": false', '"internet": true')
    done = cli("generate", "--check", "--out", tmp_path)
    assert (done.returncode, done.stdout.count("differs")) == (1, 1)
    assert '"internet": true' in (tmp_path / f"sforge/{MITBIH}.json").read_text()


def test_sources_as_other_systems_save_them_give_the_same_package(tmp_path):
    task = copy_task(tmp_path)
    clean = rendered(tmp_path)
    for file in filter(Path.is_file, task.rglob("*")):
        file.write_bytes(codecs.BOM_UTF8 + file.read_bytes().rstrip(b"\n").replace(b"\n", b"\r\n"))
    (task / "public/__pycache__").mkdir()
    for clutter in (
        "public/__pycache__/data.pyc",
        "public/.DS_Store",
        "starter/._model.py",
        "starter/model.py~",
    ):
        (task / clutter).write_bytes(b"\0\xff")
    (task / "task.yaml").rename(task / "Task.YML")
    assert rendered(tmp_path) == clean


@settings(max_examples=60)
@given(st.lists(LINES, max_size=5), st.sampled_from(["a.py", "it's $(x).md", "-n"]))
def test_any_text_comes_through_real_bash(lines, name):
    text = "".join(line + "\n" for line in lines)
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["bash", "-e"], input=f"{heredoc(name, text)}\n".encode(), cwd=folder, check=True)
        assert {file.name: file.read_bytes() for file in Path(folder).iterdir()} == {name: text.encode()}
    assert read_heredoc(heredoc(name, text)) == (name, text)


@pytest.mark.parametrize(
    "command",
    [
        heredoc("a", "x\n") + "\nrm x\nEND_OF_FILE",
        heredoc("/etc/a", ""),
        heredoc("../a", ""),
        heredoc("a", "").replace("> a", "> $(id)"),
    ],
)
def test_only_pure_file_writes_count_as_heredocs(command):
    assert read_heredoc(command) is None


def test_a_hostile_task_name_stays_text(tmp_path):
    name = "name: MIT-BIH inter-patient arrhythmia classification"
    replace_in(copy_task(tmp_path) / "task.yaml", name, f"name: {json.dumps(HOSTILE)}")
    spec = spec_of(tmp_path)
    assert spec.name == HOSTILE
    command = next(command for command in spec.work.setup_cmds if command.startswith("cat > TASK.md"))
    subprocess.run(["bash", "-c", command], cwd=tmp_path, check=True)
    assert (tmp_path / "TASK.md").read_text().startswith(f"# {HOSTILE}\n")
    assert not (tmp_path / "owned").exists()


@pytest.mark.parametrize("file", ["judge/evaluator.py", "pins/ds2.json"])
def test_a_changed_evaluator_or_data_hash_changes_the_judges_tag_alone(tmp_path, file):
    task = copy_task(tmp_path)
    before = spec_of(tmp_path)
    old = (
        "def evaluate"
        if file.endswith(".py")
        else load(MITBIH).parts["ds2"].pin.files["mitdb/1.0.0/100.atr"].sha256
    )
    replace_in(task / file, old, f"# new\n{old}" if file.endswith(".py") else "0" * 64)
    after = spec_of(tmp_path)
    assert after.judge_image_key != before.judge_image_key
    assert after.work_image_key == before.work_image_key


def test_instructions_take_their_limits_from_the_task(tmp_path):
    replace_in(copy_task(tmp_path) / "task.yaml", "seconds: 1500", "seconds: 420")
    packaged = bundles.package(load(MITBIH, tmp_path / "task_repo"))
    assert "7 minutes, 6 GiB" in packaged.work.files["TASK.md"]
    assert json.loads(packaged.judge.files["task.json"])["limits"]["seconds"] == 420


@pytest.mark.parametrize("task_id", SHIPPED)
def test_each_role_gets_only_its_own_files(task_id):
    packaged = bundles.package(load(task_id))
    folders = {
        role: {folder for name in files for folder in name.split("/")[:-1]}
        for role, files in (("work", packaged.work.files), ("judge", packaged.judge.files))
    }
    assert not (folders["work"] | folders["judge"]) & {"audit", "reference", "splits", "shortcuts", "pins"}
    assert ("judge" in folders["work"], "solution" in folders["judge"]) == (False, False)
    assert list(json.loads(packaged.work.files["task.json"])["parts"]) == [
        part.name for role, part in packaged.cohort.parts.items() if role in ("public", "workspace")
    ]
    assert "DS2" not in "".join(packaged.work.files.values()).upper()


@pytest.mark.parametrize("cohort", ["sealed", "shifted", "final"])
def test_audit_cohorts_go_into_no_image(tmp_path, cohort):
    done = cli("generate", "--cohort", cohort, "--out", tmp_path)
    assert (done.returncode, list(tmp_path.iterdir())) == (2, [])


def test_full_is_packaged_with_its_own_limits_and_its_caveat(tmp_path):
    done = cli("generate", "--cohort", "full", "--out", tmp_path)
    assert "untried" in done.stderr
    assert json.loads((tmp_path / f"sforge/{FED}.json").read_text())["judge"]["eval_timeout"] > 3600
    assert (tmp_path / f"sforge/{MITBIH}.json").read_bytes() == (ROOT / f"sforge/{MITBIH}.json").read_bytes()


def test_sforge_parses_the_experiment_file():
    experiment = load_experiment(ROOT / "sforge/experiment.yaml")
    for task_id in SHIPPED:
        run = resolve_task_overrides(experiment, task_id)
        assert (run.max_submissions, run.internet, run.disable_auto_eval) == (None, False, None)
        assert (run.timeout, run.eval_interval, run.submission_cooldown) == (43200, 1800, 120)
        assert (run.work_cpu_limit, run.judge_cpu_limit) == (4, 4)


@pytest.mark.parametrize("task_id", SHIPPED)
def test_the_agent_is_told_what_is_ranked_but_not_on_which_databases(task_id):
    work = bundles.package(load(task_id)).work.files
    assert all(text in work["TASK.md"] for text in ("**final score**", "`solution/FINAL`", "from only"))
    assert not re.search("svdb|ludb|lobachevsky|Supraventricular Arrhythmia D", "".join(work.values()), re.I)
