"""The exports as files. test_export_images.py builds and runs them."""

import hashlib
import json
import os
import tarfile
import tomllib

import numpy as np
import pytest

from ecg_edgebench.delivery import blobs, dockerfiles
from ecg_edgebench.judging import data
from ecg_edgebench.task import benchmark, bundles
from runtime.parts import Part
from support import FED, MITBIH, SHIPPED, cli, copy_task, load, replace_in

TASK_FOLDERS = {"sforge2": "tasks/{}", "harbor": "{}"}
each_target = pytest.mark.parametrize("target", TASK_FOLDERS)


def export(target, task, out, *arguments, code=0, **options):
    done = cli("export", target, task, "--out", out, "--cohort", "smoke", *arguments, **options)
    assert done.returncode == code, done.stderr
    return out / TASK_FOLDERS[target].format(task) if code == 0 else done.stderr


def contents(folder):
    return {p.relative_to(folder).as_posix(): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    """All the tasks in one folder for each target."""
    outs = {target: tmp_path_factory.mktemp(target) for target in TASK_FOLDERS}
    return {(target, task): export(target, task, outs[target]) for target in outs for task in SHIPPED}


@pytest.mark.parametrize("task", SHIPPED)
def test_sforge2_follows_its_specification(exported, task):
    folder = exported["sforge2", task]
    settings = tomllib.loads((folder / "task.toml").read_text())
    assert settings["id"] == folder.name and settings["schema_version"] == 0
    assert {"name", "version", "category", "language", "description", "status"} < set(settings)
    assert set(settings["environment"]) == {"base", "platform", "cwd", "internet", "cpus", "memory"}
    assert set(settings["judge"]) == {"cmd", "timeout_sec", "internet", "cpus", "memory"}
    assert settings["environment"]["internet"] is False and settings["judge"]["internet"] is False
    assert settings["judge"]["timeout_sec"] > load(task).cohort("smoke").limits.seconds
    assert settings["submission"]["paths"] == ["solution"] and settings["score"]["direction"] == "maximize"
    assert {blob["path"]: blob["sha256"] for blob in settings["blobs"]} == {
        name: hashlib.sha256(content).hexdigest()
        for name, content in contents(folder).items()
        if name.endswith(".tar.gz")
    }
    ignored = tuple(line.lstrip("/") for line in (folder / ".gitignore").read_text().split())
    assert all(blob["path"].startswith(ignored) for blob in settings["blobs"])
    for role in ("environment", "judge"):
        text = (folder / role / "Dockerfile").read_text()
        assert text.startswith("ARG BASE_IMAGE\nFROM ${BASE_IMAGE}\n") and "/tmp" not in text
    notes = (folder / "NOTES.md").read_text()
    for heading in ("Source", "Deviations from v1", "Regression summary", "Known issues"):
        assert f"\n## {heading}\n" in notes
    assert "means nothing" in notes and "digest" in notes
    top = folder.parents[1]
    assert tomllib.loads((top / "benchmark.toml").read_text()) == {"name": "ecg-edgebench"}
    shared = top / "bases" / settings["environment"]["base"]
    assert "--require-hashes" in (shared / "Dockerfile").read_text()
    assert (shared / "requirements.txt").read_text() == benchmark.locked_requirements(load(task).repo)


@each_target
@pytest.mark.parametrize("task", SHIPPED)
def test_each_side_gets_exactly_its_bundle(exported, target, task):
    folder, package = exported[target, task], bundles.package(load(task), "smoke")
    judge = folder / ("judge" if target == "sforge2" else "tests")
    for code, side in ((folder / "environment/workspace", package.work), (judge / "grader", package.judge)):
        assert contents(code) == {name: text.encode() for name, text in side.kept.items()}
    public = package.cohort.parts["public"].name
    assert set(os.listdir(folder / "environment/blobs")) == {f"{p.name}.tar.gz" for p in package.work.parts}
    assert package.cohort.parts["hidden"] not in package.work.parts
    with tarfile.open(folder / f"environment/blobs/{public}.tar.gz") as archive:
        assert {name.split("/")[0] for name in archive.getnames()} == {public}
        assert not {"files", "counts"} & set(json.load(archive.extractfile(f"{public}/manifest.json")))


def test_all_images_start_with_the_same_steps(exported):
    files = [exported["sforge2", FED].parents[1] / "bases/ecg/Dockerfile"]
    files += exported["harbor", FED].parent.glob("*/*/Dockerfile")
    assert len(files) == 1 + 2 * len(SHIPPED)
    assert all(file.read_text().startswith(dockerfiles.base_steps("linux/amd64")) for file in files)


@each_target
def test_an_export_from_freshly_prepared_data_has_the_same_bytes(exported, target, tmp_path):
    environment = {"ECG_EDGEBENCH_CACHE": tmp_path / "cache", "TZ": "Asia/Tokyo"}
    again = export(target, MITBIH, tmp_path / "a folder ü", env=environment, umask=0o077)
    assert contents(again) == contents(exported[target, MITBIH])


def test_a_large_part_is_split_and_strays_are_left_out(tmp_path, monkeypatch):
    task = load(MITBIH)
    prepared = data.prepare(task, task.cohort("smoke"))["smoke_train"]
    copy = tmp_path / "prepared"
    copy.mkdir()
    for name, content in contents(prepared).items():
        (copy / name).write_bytes(content)
    np.save(copy / "stray.npy", np.arange(3))
    monkeypatch.setattr(blobs, "MAX_BYTES", 1 << 20)
    packed = blobs.pack_part("part", copy, tmp_path / "blobs")
    assert len(packed) > 2
    for blob in packed:
        assert blob.path.stat().st_size <= blobs.MAX_BYTES
        with tarfile.open(blob.path) as archive:
            archive.extractall(tmp_path / "data", filter="data")
    Part(tmp_path / "data/part").verify()
    assert sorted(os.listdir(tmp_path / "data/part")) == sorted(os.listdir(prepared))


@each_target
def test_a_task_that_is_there_is_not_overwritten(exported, target):
    folder = exported[target, MITBIH]
    out = folder.parents[1] if target == "sforge2" else folder.parent
    before = contents(out)
    assert "already exists" in export(target, MITBIH, out, code=2)
    assert contents(out) == before


def test_a_second_task_keeps_edits_to_the_shared_files(tmp_path):
    export("sforge2", MITBIH, tmp_path)
    replace_in(tmp_path / "benchmark.toml", "\n", '\nblob_url = "file:///blobs"\n')
    replace_in(tmp_path / "bases/ecg/Dockerfile", benchmark.OFFICIAL_IMAGE, "my/python")
    before = contents(tmp_path)
    export("sforge2", FED, tmp_path)
    assert before.items() < contents(tmp_path).items()


def test_a_base_with_other_libraries_is_refused(tmp_path):
    export("sforge2", MITBIH, tmp_path)
    replace_in(tmp_path / "bases/ecg/requirements.txt", "numpy==", "numpy==0.")
    assert "other libraries" in export("sforge2", FED, tmp_path, code=2)
    assert os.listdir(tmp_path / "tasks") == [MITBIH]


@each_target
@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["--cohort", "sealed"], "goes into no image"),
        (["--cohort", "oficial"], "Did you mean 'official'"),
        (["--submission", "starter"], "only the flower export"),
        (["--cohort", "official"], "Could not prepare"),
    ],
)
def test_a_failed_export_leaves_nothing(tmp_path, target, arguments, said):
    (tmp_path / "mirror").mkdir()
    empty = {"ECG_EDGEBENCH_MIRROR": tmp_path / "mirror", "ECG_EDGEBENCH_CACHE": tmp_path / "cache"}
    assert said in export(target, MITBIH, tmp_path / "new/out", *arguments, code=2, env=empty)
    assert not (tmp_path / "new").exists()


@each_target
def test_a_tasks_text_stays_text(tmp_path, target):
    text = "a'b\"c $(x) `y` ''' \"\"\"\nRUN false\n[judge]\ncmd = 1 ü"
    source = copy_task(tmp_path)
    replace_in(source / "task.yaml", f"name: {load(MITBIH).name}", f"name: {json.dumps(text)}")
    (source / "starter" / "it's $(x).py").write_text("X = 1\n")
    folder = export(target, MITBIH, tmp_path / "out", "--task-repo", tmp_path)
    settings = tomllib.loads((folder / "task.toml").read_text())
    assert (settings["name"] if target == "sforge2" else settings["metadata"]["title"]) == text
    assert (folder / "environment/workspace/solution/it's $(x).py").exists()
    executed = [*folder.rglob("Dockerfile"), *folder.rglob("*.sh")]
    assert executed and not any("$(x)" in file.read_text() for file in executed)


def test_harbors_oracle_is_the_reference_and_lies_in_no_build_context(exported):
    folder = exported["harbor", MITBIH]
    reference = (load(MITBIH).solutions["reference"] / "model.py").read_bytes()
    assert [name for name, content in contents(folder).items() if content == reference] == [
        "solution/reference/model.py"
    ]
    assert "It runs once" in (folder / "instruction.md").read_text()


def test_flower_takes_the_named_submission(tmp_path):
    arguments = ["export", "flower", "fed", "--cohort", "smoke", "--out", tmp_path / "app", "--submission"]
    (tmp_path / "broken.zip").write_text("no archive")
    for name, said in (
        ("nowhere", "There is no submission"),
        (tmp_path / "broken.zip", "no .tar.gz or .zip archive"),
    ):
        done = cli(*arguments, name)
        assert done.returncode == 2 and said in done.stderr and not (tmp_path / "app").exists()
    assert cli(*arguments, "trivial").returncode == 0
    assert (tmp_path / "app/solution/model.py").read_bytes() == load(FED).solutions["trivial"].read_bytes()
    assert "already exists" in cli(*arguments, "starter").stderr
