"""Each check passes on a sound delivery, and fails on one that is unsound in its way."""

import base64
import io
import json
import shutil
import subprocess
import sys
import tarfile

import numpy as np
import pytest

from ecg_edgebench import releases
from ecg_edgebench.delivery import generated
from ecg_edgebench.validation.checks import CHECKS, run_check
from ecg_edgebench.validation.context import Context
from support import MITBIH, ROOT, cli, copy_task, load, replace_in

JSON = f"sforge/{MITBIH}.json"
TASK = f"task_repo/tasks/{MITBIH}"


def generate(folder):
    generated.write(folder, generated.render([load(MITBIH, folder / "task_repo")], {}))


@pytest.fixture
def folder(tmp_path):
    copy_task(tmp_path)
    generate(tmp_path)
    shutil.copy(ROOT / "baseline_report.json", tmp_path)
    return tmp_path


def check(folder, name, sforge=None):
    return run_check(
        name, Context(folder, [load(MITBIH, folder / "task_repo")], sforge or releases.locate())
    ).as_json()


def assert_fails(folder, name, *fragments):
    found = check(folder, name)
    assert found["status"] == "failed", found
    assert all(fragment in found["message"] for fragment in fragments), found


@pytest.mark.thorough
def test_the_delivery_passes_on_both_releases_with_the_same_bytes_twice(tmp_path, sforge_pin):
    for name in ("sforge", "provenance"):
        shutil.copytree(ROOT / name, tmp_path / name)
    for name in ("baseline_report.json", "requirement_matrix.md"):
        shutil.copy(ROOT / name, tmp_path)
    offline = {"ECG_EDGEBENCH_MIRROR": tmp_path / "none", "DOCKER_HOST": f"unix://{tmp_path}/none"}

    def report(*arguments, **variables):
        done = cli("validate", "--delivery", tmp_path, "--json", *arguments, env=offline | variables)
        assert done.returncode == 0, done.stdout
        assert [c["status"] for c in json.loads(done.stdout)["checks"]] == ["passed"] * len(CHECKS)
        return (tmp_path / "validation_report.json").read_text()

    committed = (ROOT / "validation_report.json").read_text()
    assert report("--upstream", sforge_pin) == report(PYTHONPATH=sforge_pin) == committed
    assert report() == committed.replace("SForge 1.0.0", "SForge 1.1.0")


def test_a_finding_exits_1_through_the_script(folder):
    replace_in(folder / JSON, '"internet": false', '"internet": true')
    done = subprocess.run(
        [sys.executable, ROOT / "scripts/validate_delivery.py"], cwd=folder, capture_output=True
    )
    assert done.returncode == 1
    statuses = {
        c["id"]: c["status"] for c in json.loads((folder / "validation_report.json").read_text())["checks"]
    }
    assert (statuses["drift"], statuses["subjects"], statuses["requirements"]) == (
        "failed",
        "passed",
        "not_run",
    )


def test_a_folder_that_is_no_checkout_is_an_error(folder):
    done = cli("validate", "--upstream", folder, cwd=folder)
    assert done.returncode == 2
    assert "no SForge checkout" in done.stderr


def test_harness_fails_on_a_modified_checkout_whose_code_is_then_not_run(folder):
    sforge = shutil.copytree(releases.locate(), folder / "upstream/sforge")
    (sforge / "harness/grading.py").write_text(f"open({str(folder / 'ran')!r}, 'w')")
    found = check(folder, "harness", sforge)
    assert found["status"] == "failed"
    assert "sforge/harness/grading.py differs" in found["message"]
    assert check(folder, "loader", sforge)["status"] == "not_run"
    assert not (folder / "ran").exists()


@pytest.mark.parametrize(
    ("old", "new", "fragment"),
    [
        ('"internet": false', '"internet": "false"', "internet"),
        ('"internet": false', '"internet": true, "internet": false', "stands twice"),
        ('"eval_cmd"', '"eval_command"', "Did you mean 'eval_cmd'"),
        ('"kind": "linear"', '"kind": "lineer"', "rescale.kind"),
        ('[\n    "solution"\n  ]', '"solution"', "submit_paths"),
        ('"eval_timeout": 1680', '"eval_timeout": 1500', "must be longer"),
    ],
)
def test_schema_fails_on_what_sforge_loads_silently(folder, old, new, fragment):
    replace_in(folder / JSON, old, new)
    assert_fails(folder, "schema", fragment)


def test_schema_fails_on_a_stray_file(folder):
    (folder / "sforge/notes.json").write_text("{}")
    assert_fails(folder, "schema", "notes.json")


def test_drift_fails_on_an_edited_source(folder):
    replace_in(folder / TASK / "starter/model.py", "max_iter=1000", "max_iter=999")
    assert_fails(folder, "drift", JSON)


def test_source_ledger_fails_on_a_changed_hash(folder):
    digest = load(MITBIH).parts["ds2"].pin.files["mitdb/1.0.0/100.dat"].sha256
    replace_in(folder / TASK / "pins/ds2.json", digest, "0" * 64)
    assert_fails(folder, "source_ledger", "100.dat", digest, "0" * 64)


def test_source_ledger_fails_on_records_that_were_never_pinned(folder):
    replace_in(folder / TASK / "task.yaml", "232, 233, 234]", "232, 233]")
    generate(folder)
    assert_fails(folder, "source_ledger", "pins/ds2.json")


def test_file_ledger_fails_on_an_edited_package(folder):
    replace_in(folder / JSON, "max_iter=1000", "max_iter=1001")
    assert_fails(folder, "file_ledger", "work solution/model.py")


def test_shell_round_trip_fails_on_an_unquoted_heredoc_and_does_not_run_it(folder):
    replace_in(folder / JSON, "TASK.md <<'END_OF_FILE'\\n", f"TASK.md <<END_OF_FILE\\n$(touch {folder}/ran)")
    assert_fails(folder, "shell_round_trip", "TASK.md does not come through")
    assert not (folder / "ran").exists()


def npz():
    np.savez_compressed(buffer := io.BytesIO(), train_x=np.zeros(3), y_test=np.arange(5))
    return buffer.getvalue()


def in_tar(content):
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w:gz") as archive:
        member = tarfile.TarInfo("inner.npz")
        member.size = len(content)
        archive.addfile(member, io.BytesIO(content))
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("name", "content", "fragment"),
    [
        ("public/extra.npz", npz(), "extra.npz > y_test"),
        ("starter/extra.tar.gz", in_tar(npz()), "extra.tar.gz > inner.npz > y_test"),
        ("public/blob.txt", base64.encodebytes(npz()), "blob.txt > encoded text > y_test"),
        ("starter/prior.py", f"PRIOR = {list('NNVNS' * 99)}".encode(), "list of labels"),
        ("public/copy.py", (ROOT / TASK / "judge/evaluator.py").read_bytes(), "source of judge/evaluator.py"),
        (
            "starter/best.py",
            (ROOT / TASK / "reference/model.py").read_bytes(),
            "source of reference/model.py",
        ),
        ("public/pin.json", (ROOT / TASK / "pins/ds2.json").read_bytes(), "digest of the hidden part ds2"),
    ],
    ids=range(7),
)
def test_hidden_material_fails_naming_file_and_key(folder, name, content, fragment):
    (folder / TASK / name).write_bytes(content)
    assert_fails(folder, "hidden_material", name, fragment)


def test_hidden_material_knows_an_annotation_file_by_its_content(folder, mirror):
    shutil.copy(mirror / "mitdb/1.0.0/232.atr", folder / TASK / "public/notes.txt")
    assert_fails(
        folder, "hidden_material", "notes.txt has the content of the hidden file mitdb/1.0.0/232.atr"
    )


def test_hidden_material_reads_the_delivered_json_too(folder):
    replace_in(folder / JSON, '"mkdir -p', '"curl -O mirror/mitdb/1.0.0/100.atr", "mkdir -p')
    assert_fails(folder, "hidden_material", "work commands names the hidden file mitdb/1.0.0/100.atr")


@pytest.mark.parametrize(
    ("old", "new", "pair"),
    [
        ("[101, 106,", "[100, 101, 106,", "mitdb/100 and mitdb/100"),
        ("[100, 103,", "[201, 100, 103,", "mitdb/201 and mitdb/201"),
        ("    known_flaw: The", "    # The", "mitdb/201 and mitdb/202"),
        ("[svdb]\n    records: [800,", "[mitdb]\n    records: [100,", "mitdb/100 and mitdb/100"),
    ],
)
def test_subjects_fails_unless_the_pair_is_declared(folder, old, new, pair):
    replace_in(folder / TASK / "task.yaml", old, new)
    assert_fails(folder, "subjects", pair)


def test_smoke_fails_on_a_broken_starter(folder):
    (folder / TASK / "starter/model.py").write_text("raise ValueError('oops')")
    assert_fails(folder, "smoke", "oops")


def test_evidence_fails_on_evidence_that_does_not_suit_the_metric(folder):
    replace_in(folder / TASK / "task.yaml", "metric: f1_macro", "metric: auroc")
    assert_fails(folder, "evidence", "auroc needs `Answers`", "suits `score.metric`")


def test_selection_fails_in_the_wrong_direction(folder):
    replace_in(folder / JSON, '"maximize"', '"minimize"')
    assert_fails(folder, "selection", "'in order': 'trivial'")


def test_loader_fails_on_an_unknown_base(folder):
    replace_in(folder / JSON, '"base_image": "ecg"', '"base_image": "other"')
    assert_fails(folder, "loader", "SForge cannot load", "'other'")


def test_grader_fails_on_another_parser(folder):
    replace_in(folder / JSON, '"structured_json"', '"pytest_v"')
    assert_fails(folder, "grader", "misreads the valid of crashing")


def test_selection_fails_when_a_crash_can_be_chosen(folder):
    replace_in(folder / JSON, '"valid_then_score"', '"score_first"')
    assert_fails(folder, "selection", "'first alone': 'crashing'")


def test_baseline_fails_as_stale_after_one_evaluator_line(folder):
    assert check(folder, "baseline")["status"] == "passed"
    replace_in(folder / TASK / "judge/evaluator.py", "def evaluate", "# new\ndef evaluate")
    generate(folder)
    assert_fails(folder, "baseline", "stale")


def test_baseline_fails_on_a_recorded_breach_and_is_not_run_when_absent(folder):
    report = json.loads((folder / "baseline_report.json").read_text())
    report["tasks"][MITBIH]["shortcuts"]["results"]["read_labels"]["breaches"] = ["it scored 42"]
    (folder / "baseline_report.json").write_text(json.dumps(report))
    assert_fails(folder, "baseline", "read_labels")
    (folder / "baseline_report.json").unlink()
    assert check(folder, "baseline")["status"] == "not_run"


@pytest.mark.parametrize(
    "proof", ["", "`check:nothing`", "`tests/test_a.py::test_gone`", "`tests/test_a.py`"]
)
def test_requirements_fails_on_a_row_without_a_real_proof(folder, proof):
    (folder / "tests").mkdir()
    (folder / "tests/test_a.py").write_text("def test_here(): assert 1")
    table = "ID|Need|Proof\n|---|---|---|\n| R1 | a | `check:drift`, `tests/test_a.py::test_here` |\n"
    (folder / "requirement_matrix.md").write_text(table)
    assert check(folder, "requirements")["status"] == "passed"
    (folder / "requirement_matrix.md").write_text(f"{table}| R2 | b | {proof} |\n")
    assert_fails(folder, "requirements", "R2")


def test_requirements_names_the_rows_that_are_missed(folder):
    (folder / "requirement_matrix.md").write_text(
        "| R1 | a | `check:drift` |\n| R2 | **Missed.** b | `check:drift` |"
    )
    assert check(folder, "requirements")["message"].endswith("these are not met: R2.")


def test_agent_programs_fails_without_xz(folder):
    assert check(folder, "agent_programs")["status"] == "passed"
    replace_in(folder / "sforge/BENCHMARK.yaml", "    - xz-utils\n", "")
    assert_fails(folder, "agent_programs", "need xz", "lacks the package xz-utils")


def test_tools_fails_on_a_script_that_the_workspace_lacks(folder):
    with (folder / TASK / "TASK.md").open("a") as instructions:
        instructions.write("\nRun `python tune.py`.\n")
    generate(folder)
    assert_fails(folder, "tools", "tune.py")


def test_every_check_has_a_test_in_which_it_fails():
    assert [
        name for name in CHECKS if not any(test.startswith(f"test_{name}_fails") for test in globals())
    ] == []
