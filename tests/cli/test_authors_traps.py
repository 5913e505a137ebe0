"""What an author can get wrong between the files and the pin, through the real commands."""

import json
import shutil

import numpy as np
import pytest
import wfdb
import yaml

from clinic import AGE, RECORDED, TABLE, Clinic, source, write_record
from ecg_edgebench.judging import data
from ecg_edgebench.task.scaffold import create_task
from loopback import serving
from runtime.parts import Part
from support import ROOT, cli, judged, load, replace_in, write_model
from workspaces import workspace

ROWS = [f"r{at},p{at},{40 + at}" for at in range(4)]
OWN_BUILDER = """
from kits.recordings import data

def recorded(build):
    build.info["edition"] = 1
    data.recorded(build)
"""


@pytest.fixture
def clinic(tmp_path, monkeypatch):
    made = Clinic(tmp_path, monkeypatch)
    made.publish(*ROWS)
    made.split(train=["r0", "r1"], hidden=["r2", "r3"])
    return made


def run(clinic, *arguments, code=0, **variables):
    done = cli(*arguments, cwd=clinic.home, env=variables)
    assert done.returncode == code, done.stdout + done.stderr
    return done.stdout + done.stderr


def ledger_check(clinic):
    from ecg_edgebench.delivery import generated
    from ecg_edgebench.validation.checks import run_check
    from ecg_edgebench.validation.context import Context

    generated.write(clinic.home, generated.render([clinic.task], {}))
    return run_check("source_ledger", Context(clinic.home, [clinic.task], None))


def test_a_builder_that_was_edited_after_pinning_is_noticed_at_once(clinic):
    (clinic.folder / "public").mkdir()
    (builder := clinic.folder / "public/data.py").write_text(OWN_BUILDER)
    clinic.change(parts={"hidden": RECORDED | {"builder": "public.data:recorded", "records": ["r2", "r3"]}})
    clinic.pin()
    replace_in(builder, "= 1", "= 1  # a comment")
    assert ledger_check(clinic).status == "passed"
    replace_in(builder, "= 1", "= 2")
    assert "the builder of hidden, or what it is told, was edited" in ledger_check(clinic).message
    assert "is not the pinned one" in run(clinic, "judge", "mine", "trivial", code=2)
    replace_in(builder, "= 2", "= 2 - 1")
    before = clinic.task.parts["hidden"].pin
    assert ledger_check(clinic).status == "failed" and len(clinic.pin()) == 1
    assert ledger_check(clinic).status == "passed" and clinic.task.parts["hidden"].pin.sha256 == before.sha256


def test_pin_after_a_failed_try_takes_the_corrected_table(clinic):
    clinic.publish("r0,p0,forty", *ROWS[1:])
    with serving(clinic.home / "mirror") as server:
        assert "forty" in run(clinic, "data", "mine", "--pin", code=2, ECG_EDGEBENCH_MIRROR=server.url)
        clinic.publish(*ROWS)
        run(clinic, "data", "mine", "--pin", ECG_EDGEBENCH_MIRROR=server.url)
    assert clinic.recordings("train").targets.tolist() == [40, 41]


def test_a_part_may_come_from_several_databases_whose_names_and_ids_coincide(clinic):
    clinic.publish("r0,p0,70", "r2,p9,72", header="file,who,age", database="other")
    (clinic.folder / "train.csv").write_text("name,source\nr0,clinic\nr0,Other\nr2,other\n")
    clinic.change(
        sources={"other": source("other")},
        protocol=AGE | {"table_by_source": {"other": TABLE | {"name": "file", "subject": "who"}}},
        parts={"train": RECORDED | {"sources": ["clinic", "other"], "records": "train.csv"}},
    )
    clinic.pin()
    train = clinic.recordings("train")
    assert (train.names, train.targets.tolist()) == (["clinic/r0", "other/r0", "other/r2"], [40, 70, 72])
    assert len(set(train.subjects)) == 3 and not np.array_equal(train[0].signal, train[1].signal)


def test_a_record_that_stands_twice_under_two_sources_is_refused(clinic):
    clinic.publish(*(f"{row},a" for row in ROWS), "r0,p0,99,b", header="record,case,age,source")
    assert "line 6: r0 stands twice, also in line 2" in run(clinic, "data", "mine", "--pin", code=2)


def test_pinning_names_a_label_without_a_positive_an_unused_value_and_rescaled_leads(clinic):
    clinic.publish("r0,p0,1,0", "r1,p1,0,0", "r2,p2,1,1", "r3,p3,0,0", header="record,case,af,lbbb")
    for name in ("r2", "r3"):
        write_record(clinic.files, name, [-300, 700, int(name[1]), *[0] * 97])
    labels = {"kind": "multi_label", "targets": ["af", "lbbb"], "table": TABLE, "values": {"maybe": 0}}
    clinic.change(protocol=labels, score={"metric": "f1_macro"})
    said = run(clinic, "data", "mine", "--pin")
    assert "train: it has no positive for lbbb" in said and "hidden: it has no" not in said
    assert "protocol.values maps maybe, which no cell" in said
    assert "hidden: in 2 records every lead is exactly 1 mV high" in said and said.count("1 mV") == 1


def test_ptbxls_own_codes_are_targets(mirror, tmp_path, monkeypatch):
    monkeypatch.setenv("ECG_EDGEBENCH_CACHE", str(tmp_path / "cache"))
    folder = shutil.copytree(
        ROOT / "examples/task_repo/tasks/ptbxl_sex", tmp_path / "task_repo/tasks/ptbxl_sex"
    )
    shutil.rmtree(folder / "pins")
    replace_in(
        folder / "task.yaml",
        "kind: binary",
        "kind: multi_label\n  code_column: {name: scp_codes, codes: {MI: [IMI, ASMI]}}",
    )
    replace_in(folder / "task.yaml", "[sex]", "[NORM, MI]")
    (folder / "splits/train.csv").write_text("name\nrecords500/00000/00002_hr\nrecords500/00000/00008_hr\n")
    replace_in(folder / "task.yaml", "splits/hidden.csv", "[records500/00000/00003_hr]")
    data.pin(task := load("ptbxl_sex", folder.parents[1]), task.cohort("official"))
    task = load("ptbxl_sex", folder.parents[1])
    assert Part(data.prepare(task, task.cohort("official"))["train"]).load("targets").tolist() == [
        [1, 0],
        [0, 1],
    ]


def test_a_cleared_part_that_held_a_foreign_file_is_prepared_again(clinic):
    clinic.pin()
    (next(clinic.home.glob("cache/mine/hidden-*")) / ".DS_Store").write_text("")
    run(clinic, "cache", "--clear", "all")
    assert judged("trivial", task="mine", cohort="official", cwd=clinic.home)["score"] == 2


def test_an_evaluator_that_ignores_the_training_part_or_misspells_an_array_is_told_so(new_task):
    home, evaluator = new_task.folder.parents[2], new_task.folder / "judge/evaluator.py"
    replace_in(
        new_task.folder / "task.yaml",
        "official: {public: train,",
        "official: {public: smoke_train, train: train,",
    )
    assert judged("trivial", task="mine", cwd=home)["valid"]
    replace_in(evaluator, 'part("train")', 'part("public")')
    assert "the evaluator ignores it" in cli("judge", "mine", "trivial", "--cohort", "smoke", cwd=home).stderr
    replace_in(evaluator, "    model =", '    cohort.part("hidden").load("b1.signals")\n    model =')
    said = cli("judge", "mine", "trivial", "--cohort", "smoke", cwd=home).stderr
    assert "no array 'b1.signals'. The nearest are: b1.signal" in said and "damaged" not in said


@pytest.fixture
def two_databases(tmp_path, monkeypatch):
    """A beat task whose part `train` has a record 100 from each."""
    monkeypatch.setenv("ECG_EDGEBENCH_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("ECG_EDGEBENCH_MIRROR", str(tmp_path / "mirror"))
    folder = create_task(tmp_path / "task_repo", "beats")
    for name, symbol in (("one", "N"), ("two", "V")):
        write_record(files := tmp_path / "mirror" / name / "1", "100")
        wfdb.wrann("100", "atr", np.array([100]), [symbol], write_dir=str(files))
    (folder / "train.csv").write_text("name,source\n100,one\n100,two\n")
    spec = yaml.safe_load((folder / "task.yaml").read_text()) | {
        "sources": {n: source(n) for n in ("one", "two")}
    }
    spec["parts"]["train"] = {
        "builder": "public.data:recorded",
        "sources": ["one", "two"],
        "records": "train.csv",
    }
    (folder / "task.yaml").write_text(yaml.safe_dump(spec, sort_keys=False))
    return folder


def test_each_record_of_a_beat_part_comes_from_its_own_source(two_databases):
    done = cli("data", "beats", "--pin", cwd=two_databases.parents[2])
    pin = json.loads((two_databases / "pins/train.json").read_text())
    assert pin["counts"] == {"records": 2, "subjects": 2, "beats": {"N": 1, "S": 0, "V": 1, "Q": 0}}
    assert "two-100.signal" in pin["arrays"] and "train: it has no beat of the class S" in done.stderr


def test_a_part_without_a_beat_is_not_pinned(two_databases):
    replace_in(two_databases / "task.yaml", "- 162", "- 1620")
    done = cli("data", "beats", "--pin", cwd=two_databases.parents[2])
    assert "train holds no beat" in done.stderr and not (two_databases / "pins").exists()


def test_a_recordings_task_can_rank_under_conditions_and_its_scorer_estimates_that(tmp_path, monkeypatch):
    made = Clinic(tmp_path, monkeypatch)
    assert "--quick" not in workspace(made.task, tmp_path / "plain")("score.py", "--help").stdout
    noise, asked = (
        {"builder": "runtime.preparing.noise:synthetic_noise", "records": ["slow"]},
        {"conditions": True},
    )
    smoke = {"public": "smoke_train", "hidden": "smoke_hidden"}
    cohorts = {
        "smoke": smoke | {"workspace": "noise", "like_final": asked},
        "noisy": smoke | {"extra": "noise", "options": asked},
    }
    made.change(parts={"noise": noise}, cohorts=cohorts)
    flat = write_model(
        tmp_path / "m", "fit = len\ndef predict(model, r): return 1e3 * (r.signal.std(0).min() < 0.02)"
    )
    groups = judged(flat, task="mine", cohort="noisy", cwd=tmp_path)["metrics"]["groups"]
    assert groups["lead_off"] > 900 and max(groups["clean"], groups["noisy"]) < 100
    said = workspace(made.task, tmp_path / "work")("score.py", flat, "--folds", 2).stdout
    assert 300 < float(said.partition("Estimated final score: ")[2].split()[0]) < 400
