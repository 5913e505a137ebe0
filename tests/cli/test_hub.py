"""`export hub`: the folder that may be published."""

import json
import shutil
import subprocess
import sys

import pytest
import yaml
from sforge.harness.benchmark import load_benchmark
from sforge.harness.task_spec import load_all_tasks

from clinic import AGE, TABLE, Clinic
from ecg_edgebench.delivery import hub
from ecg_edgebench.delivery.sforge1 import read_heredoc
from ecg_edgebench.errors import CannotDo
from ecg_edgebench.files import write_tree
from ecg_edgebench.paths import Repo
from ecg_edgebench.task import bundles, listed_records
from ecg_edgebench.task.loading import load_tasks
from support import MITBIH, ROOT, cli, copy_task, replace_in


def test_it_holds_the_tasks_and_a_card_but_nothing_of_the_final_patients_and_no_other_solution(tmp_path):
    out = tmp_path / "hub"
    assert cli("export", "hub", "--out", out).returncode == 0
    tasks, texts = (
        load_tasks(Repo(ROOT / "task_repo")),
        {file.name: file.read_text() for file in out.iterdir()},
    )
    assert [spec.task_id for spec in load_all_tasks(out, load_benchmark(out))] == [task.id for task in tasks]
    assert len(texts) == len(tasks) + 3 and yaml.safe_load(texts["README.md"].split("---")[1])["license"]
    assert all(
        word in texts["README.md"]
        for word in ("ODC-By-1.0", "Moody and Mark", "doi:10.13026/C2F305", "prohibited")
    )
    everything = "".join(texts.values()).lower()
    assert [
        word for word in ("svdb", "ludb", "lobachevsky", "arrhythmia database (green") if word in everything
    ] == []
    for task in tasks:
        document = json.loads(texts[f"{task.id}.json"])
        shipped = dict(
            filter(None, map(read_heredoc, document["work"]["setup_cmds"] + document["judge"]["setup_cmds"]))
        )
        others = [path for name, path in task.solutions.items() if name != "starter"]
        sources = {
            file.read_text() for path in others for file in (path, *path.glob("*.py")) if file.is_file()
        }
        assert sources and not sources & set(shipped.values())
        assert task.final.parts["hidden"].pin.sha256 not in everything


def test_a_task_that_names_its_final_database_is_not_exported(tmp_path):
    replace_in(copy_task(tmp_path) / "TASK.md", "## The science", "See svdb/1.0.0.\n\n## The science")
    done = cli("export", "hub", "--out", "hub", cwd=tmp_path)
    assert (
        done.returncode == 2 and "would name 'svdb/1.0.0'" in done.stderr and not (tmp_path / "hub").exists()
    )


def test_a_tasks_text_stays_text_on_the_card_and_other_exports_need_a_task(tmp_path):
    replace_in(copy_task(tmp_path) / "task.yaml", "name: MIT-BIH", "name: a <img src=x> | [b](c)")
    cli("export", "hub", MITBIH, "--out", "hub", cwd=tmp_path)
    assert r"## a \<img src=x\> \| \[b\](c)" in (tmp_path / "hub/README.md").read_text()
    assert "Missing argument 'TASK'" in cli("export", "harbor", "--out", "other", cwd=tmp_path).stderr


ROWS = [f"r{n},MRN77{n // 2},{40 + n}.25,Surname{n}" for n in range(8)]


def clinic_with_lists(tmp_path, monkeypatch, protocol):
    """Its lists and its table both hold each record's patient number, age and surname."""
    clinic = Clinic(tmp_path, monkeypatch)
    clinic.publish(*ROWS, header="record,mrn,age,surname")
    for part, rows in (("train", ROWS[:4]), ("hidden", ROWS[4:])):
        (clinic.folder / f"{part}.csv").write_text("\n".join(["name,mrn,age,surname", *rows, ""]))
    clinic.change(protocol=protocol)
    clinic.split(train="train.csv", hidden="hidden.csv")
    return clinic


def built_image(bundle, folder):
    write_tree(folder, bundle.files)
    subprocess.run([sys.executable, *bundles.PREPARE, "data"], cwd=folder, check=True)
    return "".join(file.read_text().lower() for file in folder.rglob("*.json"))


def test_labels_in_a_list_of_records_are_not_published_and_no_image_learns_who_the_patients_are(
    tmp_path, monkeypatch
):
    clinic = clinic_with_lists(tmp_path, monkeypatch, {"kind": "regression", "targets": ["age"]})
    clinic.pin()
    package = bundles.package(clinic.task)
    with pytest.raises(CannotDo, match="would publish the column `age`"):
        hub.upload([package])
    assert "44.25" not in package.work.files["task.json"]
    judge = built_image(package.judge, tmp_path / "judge")
    assert "mrn77" not in judge and "surname" not in judge
    assert json.loads((tmp_path / "judge/data/hidden/manifest.json").read_text())["info"]["subjects"] == [
        *("of-r4", "of-r4", "of-r6", "of-r6")
    ]


def test_patients_of_a_table_get_aliases_too_and_one_on_both_sides_is_still_found(tmp_path, monkeypatch):
    clinic = clinic_with_lists(tmp_path, monkeypatch, AGE | {"table": TABLE | {"subject": "mrn"}})
    assert "mrn77" not in str(listed_records.for_images(clinic.task, clinic.task.parts["hidden"])).lower()
    clinic.split(train=["r0", "r1", "r2"], hidden=["r3", "r4", "r5"])
    with pytest.raises(CannotDo, match=r"r2 in train and clinic/r3 in hidden are of one subject"):
        clinic.pin()
    clinic.split(train=["r0", "r1"])
    clinic.pin()
    uploaded = "".join(hub.upload([package := bundles.package(clinic.task)]).values()).lower()
    for text in (uploaded, built_image(package.work, tmp_path / "work")):
        assert "mrn77" not in text and "44.25" not in text


def test_a_part_that_an_earlier_release_pinned_with_patients_numbers_is_not_published(tmp_path):
    shutil.copytree(
        ROOT / "tests/released/79567ca/examples/ptbxl_age", tmp_path / "task_repo/tasks/ptbxl_age"
    )
    done = cli("export", "hub", "--out", "hub", cwd=tmp_path)
    assert done.returncode == 2 and "would publish the patients' numbers" in done.stderr
