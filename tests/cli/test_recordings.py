"""Tasks from `new --kind recordings`."""

import json

import numpy as np
import pytest
import wfdb
import yaml

from kits.recordings.recording import Recordings
from kits.recordings.synthetic import make_recordings
from runtime.parts import Part
from support import cli, judged, load, thorough, write_model
from workspaces import workspace

SOURCE = {
    "title": "Made up",
    "path": "own/1",
    "url": "https://example.invalid/",
    "doi": "10.1/x",
    "licence": "CC0",
}
RECORDED = {"builder": "kits.recordings.data:recorded", "sources": ["own"]}
AGE = {"kind": "regression", "targets": ["age"]}


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("ECG_EDGEBENCH_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("ECG_EDGEBENCH_MIRROR", str(tmp_path / "mirror"))
    assert cli("new", "mine", "--kind", "recordings", cwd=tmp_path).returncode == 0
    return tmp_path


def change(home, **keys):
    file = home / "task_repo/tasks/mine/task.yaml"
    spec = yaml.safe_load(file.read_text())
    parts = spec["parts"] | keys.pop("parts", {})
    file.write_text(yaml.safe_dump(spec | keys | {"parts": parts}))


def publish(home, **parts):
    """Twelve patients with two recordings each, and their table as a spreadsheet saves it."""
    (folder := home / "mirror/own/1").mkdir(parents=True)
    rows, made = ["\ufeffFile;Patient_ID;Age"], {}
    for patient in range(12):
        for each in make_recordings(f"p{patient}", AGE | {"fs": 250}):
            signal, notes = each.signal[:, ::-1].astype(float) * 1000, [f"Age: {40 + patient}"]
            wfdb.wrsamp(
                each.name,
                250,
                ["uV"] * 2,
                ["ii", "i"],
                signal,
                fmt=["16"] * 2,
                comments=notes,
                write_dir=str(folder),
            )
            rows.append(f"{each.name};{patient:03};{'' if each.name == 'p0-2' else f'{40 + patient},5'}")
            made[each.name] = each.signal
    (folder / "targets.csv").write_text("\r\n".join([*rows, ";;"]), newline="")
    protocol = AGE | {"leads": ["I", "II"], "table": {"file": "targets.csv", "name": "file"}}
    change(
        home, sources={"own": SOURCE}, protocol=protocol, parts={n: RECORDED | p for n, p in parts.items()}
    )
    return made


def test_a_new_task_validates_and_its_agent_can_load_and_score(home):
    assert cli("generate", cwd=home).returncode == 0
    counts = json.loads(cli("validate", "--json", cwd=home).stdout)["counts"]
    assert (counts["passed"], counts["failed"]) == (15, 0)
    python = workspace(load("mine", home / "task_repo"), home / "work")
    assert (
        python("-c", "from dataset import *; print(len(load_train()), len({*load_subjects()}))").stdout
        == "60 30\n"
    )
    score = float(python("score.py", "--folds", 2).stdout.split()[-1])
    saved = np.load(home / "work/out_of_fold.npz")
    assert score == pytest.approx(np.abs(saved["true"] - saved["predicted"]).mean(), abs=1e-4)
    assert score < np.abs(saved["true"] - saved["true"].mean()).mean()
    remembers = """
        def fit(train): return {each.signal[:, 0].max(): each.name[:-2] for each in train}
        def predict(model, recording): return float(len(set(model.values())))
    """
    python("score.py", write_model(home / "counts", remembers), "--folds", 2)
    assert set(np.load(home / "work/out_of_fold.npz")["predicted"]) == {15}  # no patient is in two folds


@pytest.mark.parametrize(
    ("kind", "targets", "metric"),
    [("multi_label", ["af", "lbbb"], "f1_micro"), *thorough(("binary", ["sex"], "auroc"))],
)
def test_labels_are_scored_and_reported(home, kind, targets, metric):
    change(home, protocol={"kind": kind, "targets": targets}, score={"metric": metric})
    result = judged("reference", task="mine", cwd=home)
    assert (
        result["score"] > 80 and result["metrics"]["subjects"] == 20 and result["feedback"]["metrics"] == {}
    )
    (home / "result.json").write_text(json.dumps(result))
    assert cli("report", "result.json", "--out", "page.html", cwd=home).returncode == 0
    assert all(text in (home / "page.html").read_text() for text in ("By label", targets[-1], "25 mm/s"))


@pytest.mark.parametrize(
    "forged", ["np.array([np.nan])", "np.zeros(0)", "np.zeros((1, 1))", "np.ones(1, bool)"]
)
def test_the_evaluator_checks_answers_that_went_around_the_adapter(home, forged):
    model = f"""
        import numpy as np
        from kits.recordings.adapter import Adapter, Message
        fit = predict = len
        Adapter.predict = lambda self, message: Message("answer", arrays={{"answer": {forged}}})
    """
    result = judged(write_model(home / "forger", model), task="mine", cwd=home)
    assert [gate["passed"] for gate in result["gates"]] == [True, True, False]


def test_hidden_recordings_come_without_name_or_target_and_absurd_answers_score_worst(home):
    model = """
        fit = len
        def predict(model, recording):
            print(recording.name, recording.target)
            return 1.7e308
    """
    result = judged(write_model(home / "absurd", model), task="mine", cwd=home)
    assert result["log"].splitlines() == ["rehearsal None"] + [f"hidden-{at} None" for at in range(40)]
    assert result["valid"] and result["score"] > 1e6


def test_shares_split_a_table_by_subject_and_leave_nothing_hidden_to_the_agent(home):
    made = publish(home, train={"options": {"share": [0, 0.5]}}, hidden={"options": {"share": [0.5, 1]}})
    done = cli("data", "mine", "--pin", cwd=home)
    assert done.returncode == 0 and "left out without target: 1, in p0-2" in done.stderr, done.stderr
    train, hidden = (Recordings(Part(next(home.glob(f"cache/mine/{n}-*")))) for n in ("train", "hidden"))
    assert not {*train.subjects} & {*hidden.subjects} and len(train) + len(hidden) == 23
    for each, subject in zip(hidden, hidden.subjects, strict=True):
        assert (each.target, each.leads) == (40.5 + int(subject.split("-")[1][1:]), ("I", "II"))
        assert np.allclose(each.signal, made[each.name], atol=1e-3)
    pin = json.loads((home / "task_repo/tasks/mine/pins/hidden.json").read_text())
    assert {name[-4:] for name in pin["files"]} == {".dat"}  # the headers hold the age
    workspace(load("mine", home / "task_repo"), home / "work", "official")
    held = b"".join(file.read_bytes() for file in (home / "work").rglob("*") if file.is_file())
    assert train.names[0].encode() in held and not any(name.encode() in held for name in hidden.names)


def test_a_patient_that_only_the_table_knows_to_be_on_both_sides_is_refused(home):
    publish(home, train={"records": ["p1-1", "p2-1"]}, hidden={"records": ["p1-2", "p3-1"]})
    done = cli("data", "mine", "--pin", cwd=home)
    assert (
        done.returncode == 2 and "own/p1-1 in train and own/p1-2 in hidden are of one subject" in done.stderr
    )
    assert not (home / "task_repo/tasks/mine/pins").exists()


def test_a_copy_under_another_name_is_refused_unless_it_is_declared(home):
    publish(home, train={"records": "train.csv"}, hidden={"records": "hidden.csv"})
    change(home, protocol=AGE)
    (home / "mirror/own/1/copy.hea").write_text((home / "mirror/own/1/p1-1.hea").read_text())
    (home / "task_repo/tasks/mine/train.csv").write_text("name,age\np1-1,41\np2-1,42\n")
    (home / "task_repo/tasks/mine/hidden.csv").write_text("name,age\ncopy,41\np3-1,43\n")
    done = cli("data", "mine", "--pin", cwd=home)
    assert done.returncode == 2 and "own/p1-1 in train and own/copy in hidden are the same" in done.stderr
    change(home, same_subject=[{"records": ["own/copy", "own/p1-1"], "known_flaw": "As published."}])
    done = cli("data", "mine", "--pin", cwd=home)
    assert done.returncode == 0 and "Declared as a known flaw" in done.stderr
