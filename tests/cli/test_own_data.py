"""An author's own recordings and builders: what is read, and what is refused as it would score wrongly."""

import hashlib
import json
import shutil

import pytest

from clinic import AGE, TABLE, Clinic, write_record
from ecg_edgebench.errors import CannotDo
from ecg_edgebench.task import bundles
from ecg_edgebench.task.instructions import render_instructions
from ecg_edgebench.task.scaffold import create_task
from support import cli, load, replace_in

ROWS = [f"r{at},p{at},{40 + at}" for at in range(4)]
# Neither the builder nor task.yaml says who is in a part. Only the evidence does.
UNLISTED_BUILDER = """
import numpy as np
def recorded(build):
    build.fetch("clinic", "labels.csv")
    people = np.arange(*build.options["people"]).repeat(2)
    build.save("people", people)
    build.save("values", np.random.default_rng(people[-1]).normal(size=len(people)))
"""
UNLISTED_EVALUATOR = """
from runtime.scores.evidence import Answers, Outcome
def evaluate(trial, cohort):
    hidden = cohort.part("hidden")
    values = hidden.load("values")
    return Outcome(evidence=Answers(values, 0 * values, subjects={subjects}))
"""


@pytest.fixture
def clinic(tmp_path, monkeypatch):
    made = Clinic(tmp_path, monkeypatch)
    made.publish(*ROWS)
    made.split(train=["r0", "r1"], hidden=["r2", "r3"])
    return made


def refusal_to_pin(clinic):
    done = cli("data", "mine", "--pin", cwd=clinic.home)
    assert done.returncode == 2 and not (clinic.folder / "pins/hidden.json").exists()
    return done.stderr


def test_a_source_can_be_a_folder_whose_path_reaches_no_image_and_which_no_hub_gets(clinic, monkeypatch):
    shutil.move(clinic.files, clinic.home / "ward 7")
    monkeypatch.setenv("WARD", str(clinic.home / "ward 7"))
    clinic.change(sources={"clinic": {"title": "Our own", "folder": "$WARD"}})
    clinic.pin()
    assert len(clinic.recordings("hidden")) == 2
    package = bundles.package(clinic.task)
    assert not any("ward 7" in text for side in (package.work, package.judge) for text in side.files.values())
    done = cli("export", "hub", "--out", "upload", cwd=clinic.home)
    assert done.returncode == 2 and "folder" in done.stderr and not (clinic.home / "upload").exists()


def test_a_table_without_a_known_column_of_patients_is_refused_until_one_is_named(clinic):
    clinic.change(protocol=AGE | {"table": {"file": "labels.csv", "name": "record"}})
    assert "write `subject: record`" in refusal_to_pin(clinic)
    clinic.change(protocol=AGE | {"table": TABLE | {"subject": "record"}})
    clinic.pin()


def test_a_short_recording_on_both_sides_is_refused(clinic):
    for name in ("r1", "r2"):
        write_record(clinic.files, name, list(range(200)))
    with pytest.raises(CannotDo, match=r"(?s)r1.*r2"):
        clinic.pin()
    assert not (clinic.folder / "pins/hidden.json").exists()


def test_samples_that_contradict_their_checksum_are_pinned_only_if_the_publisher_vouches_for_them(clinic):
    damaged = clinic.files / "r2.dat"
    damaged.write_bytes(damaged.read_bytes()[:-2] + b"\xff\x01")
    assert "r2 contradict their header's checksum" in refusal_to_pin(clinic)
    sums = [f"{hashlib.sha256(file.read_bytes()).hexdigest()} {file.name}" for file in clinic.files.iterdir()]
    (clinic.files / "SHA256SUMS.txt").write_text("\n".join(sums))
    clinic.pin()


def test_a_mean_f1_with_a_label_that_no_hidden_patient_has_is_refused(clinic):
    clinic.publish("r0,p0,1,0", "r1,p1,0,1", "r2,p2,1,0", "r3,p3,0,0", header="record,case,af,lbbb")
    labels = {"kind": "multi_label", "targets": ["af", "lbbb"], "table": TABLE}
    clinic.change(protocol=labels, score={"metric": "f1_macro"})
    with pytest.raises(CannotDo, match="even a perfect answer would lose"):
        clinic.pin()
    assert not (clinic.folder / "pins/hidden.json").exists()


def unlisted(clinic, subjects, hidden):
    (clinic.folder / "public").mkdir(exist_ok=True)
    shutil.rmtree(clinic.folder / "judge", ignore_errors=True)
    (clinic.folder / "public/data.py").write_text(UNLISTED_BUILDER)
    (clinic.folder / "public/evaluator.py").write_text(UNLISTED_EVALUATOR.format(subjects=subjects))
    (clinic.folder / "TASK.md").write_text('{% include "runtime/text/judging.md" %}')
    own = {"builder": "public.data:recorded", "sources": ["clinic"]}
    parts = {
        "train": own | {"options": {"people": [10, 20]}},
        "hidden": own | {"options": {"people": hidden}},
    }
    clinic.change(parts=parts, kits=[], protocol={}, adapter="public.data:Adapter")


def test_patients_whom_only_the_evidence_names_are_checked_too(clinic):
    unlisted(clinic, '[f"p{each}" for each in hidden.load("people")]', hidden=[15, 25])
    with pytest.raises(CannotDo, match="5 subjects are both in train and in hidden"):
        clinic.pin()


def test_a_split_whose_patients_nobody_names_is_not_called_apart(clinic):
    unlisted(clinic, None, hidden=[15, 25])
    clinic.pin()
    assert cli("generate", cwd=clinic.home).returncode == 0
    checks = json.loads(cli("validate", "--json", cwd=clinic.home).stdout)["checks"]
    assert {check["id"]: check["status"] for check in checks}["subjects"] == "not_run"


def test_a_misspelt_final_cohort_is_refused(tmp_path):
    replace_in(
        create_task(tmp_path / "task_repo", "mine", "custom") / "task.yaml",
        "  sealed: {pub",
        "  finall: {pub",
    )
    with pytest.raises(CannotDo, match="finall"):
        load("mine", tmp_path / "task_repo")


def test_an_agent_is_told_that_the_final_score_has_other_conditions(tmp_path):
    folder = create_task(tmp_path / "task_repo", "mine", "custom")

    def told():
        task = load("mine", tmp_path / "task_repo")
        return render_instructions(task, task.cohort("official"))

    assert "in the same way" in told()
    with (folder / "task.yaml").open("a") as spec:
        spec.write("  final: {public: train, hidden: sealed, options: {conditions: unpredictable}}\n")
    assert "in the same way" not in told() and "Expect recorded noise" in told()
