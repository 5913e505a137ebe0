"""`judge` on the synthetic cohort, with submissions as people write, break and pack them."""

import codecs
import gzip
import json
import os
import re
import resource
import shutil
import subprocess
import tarfile
from pathlib import Path

import pytest

from ecg_edgebench.judging import data
from ecg_edgebench.judging.output import FULL_RESULT
from ecg_edgebench.judging.runners import Here
from ecg_edgebench.judging.submissions import read_submission
from runtime.confinement.required import IN_AN_IMAGE
from support import MITBIH, cli, copy_task, judged, load, replace_in, write_model

FIT = "import numpy as np\ndef fit(train): return None\n"
TWO_FILES = {
    "model.py": "from helper import answer\nfit = len\ndef predict(m, r): return answer(r)\n",
    "helper.py": "def answer(r):\n    return ['NV'[int(x > 1)] for x in r.signal[r.beats, 0]]\n",
}


def predicting(folder, expression):
    return write_model(
        folder, f"{FIT}def predict(model, record):\n    n = len(record.beats)\n    return {expression}\n"
    )


def failed_gate(result):
    assert (result["valid"], result["score"], result["feedback"]["pass_rate"]) == (False, 0, 0)
    assert result["summary"].startswith("INVALID")
    return next(gate["name"] for gate in result["gates"] if not gate["passed"])


def test_result_has_the_contracts_fields_and_says_that_smoke_means_nothing():
    result = judged("starter")
    assert (result["format"], result["task"], result["cohort"], result["valid"]) == (1, MITBIH, "smoke", True)
    assert [(gate["name"], gate["passed"]) for gate in result["gates"]] == [
        ("loads", True),
        ("runs", True),
        ("predictions", True),
    ]
    assert "means nothing" in result["summary"]
    assert sum(map(sum, result["metrics"]["confusion"])) == result["metrics"]["beats"] == 960
    assert result["metrics"]["interval"][0] <= result["score"] <= result["metrics"]["interval"][1]
    assert set(result["feedback"]["metrics"]) == {"f1_N", "f1_S", "f1_V", "f1_F"}
    assert all(type(value) is int for value in result["feedback"]["metrics"].values())


@pytest.mark.parametrize("answer", ["('N',) * n", "np.full(n, 'N')", "np.full(n, 'N', object)"])
def test_any_sequence_of_strings_serves(tmp_path, answer):
    assert judged(predicting(tmp_path, answer))["score"] == judged("trivial")["score"] > 0


@pytest.mark.parametrize(
    ("answer", "reason"),
    [
        ("[]", "0 labels for 160 beats"),
        ("['N'] * (n - 1)", "159 labels for 160 beats"),
        ("np.full((n, 1), 'N')", "one-dimensional"),
        ("[['N']] * n", "one-dimensional"),
        ("np.full(n, np.nan)", "nan"),
        ("['X'] * n", "'X', an unknown class"),
        ("None", "NoneType"),
    ],
)
def test_malformed_predictions_are_invalid_with_the_reason(tmp_path, answer, reason):
    result = judged(predicting(tmp_path, answer))
    assert failed_gate(result) == "predictions"
    assert reason in result["feedback"]["summary"]


@pytest.mark.parametrize(
    ("source", "gate", "reason"),
    [
        ("", "loads", "no function fit"),
        ("def fit(:", "loads", "SyntaxError"),
        ("import sys; sys.exit(0)", "loads", "SystemExit"),
        ("import os; os._exit(0)", "loads", "exit status 0"),
        ("import time; time.sleep(600)", "loads", "time limit of 4 s"),
        ("predict = print\ndef fit(train):\n    while True: print('x' * 999)", "runs", "time limit of 4 s"),
        ("predict = print\ndef fit(train): 1 / 0", "runs", 'solution/model.py", line 2, in fit'),
        ("predict = print\ndef fit(train): raise ValueError('\\ud800\\x1b[2J')", "runs", "ValueError: ??[2J"),
    ],
    ids=range(8),
)
def test_broken_submissions_give_one_bounded_result(tmp_path, source, gate, reason):
    result = judged(write_model(tmp_path, source), "--time-limit", 4 if "limit" in reason else 100)
    assert failed_gate(result) == gate
    assert reason in result["feedback"]["summary"]
    assert len(json.dumps(result)) < 20_000


def test_after_hidden_signals_only_maintainers_get_the_text(tmp_path):
    result = judged(predicting(tmp_path, "['N'] * n if record.name != 'hidden-3' else {}[f'secret {n}']"))
    assert "secret 160" in result["summary"]
    assert (
        result["feedback"]["summary"]
        == "INVALID (gate runs): the submission raised an exception (in predict)"
    )
    assert "secret" not in json.dumps(result["feedback"])


def test_records_are_as_the_contract_says(tmp_path):
    source = """
        import numpy as np
        def fit(train):
            assert isinstance(train, list) and all(r.labels.shape == r.beats.shape for r in train)
            assert train[0].name == "a1" and train[0].labels.dtype == "<U1"
        def predict(model, record):
            assert (record.fs, record.leads, record.labels) == (360, ("MLII", "V1"), None)
            assert (record.signal.dtype, record.signal.shape[1], record.beats.dtype) == ("f4", 2, "i8")
            assert record.name == "rehearsal" or record.name.startswith("hidden-")
            record.signal[:] = 0
            return ["N"] * len(record.beats)
    """
    assert judged(write_model(tmp_path, source))["valid"]


def test_a_rewritten_adapter_is_still_checked(tmp_path):
    source = f"{FIT}predict = fit\nimport kits.beats.adapter as a\n"
    source += (
        "a.Adapter.predict = lambda self, m: a.Message('labels', arrays={'labels': np.full(160, 9, 'u1')})"
    )
    assert failed_gate(judged(write_model(tmp_path, source))) == "predictions"


def lay_out(folder, encode=str.encode):
    folder.mkdir(parents=True)
    for name, text in TWO_FILES.items():
        (folder / name).write_bytes(encode(text))
    return folder


@pytest.fixture(scope="module")
def clean_score(tmp_path_factory):
    return judged(lay_out(tmp_path_factory.mktemp("clean") / "solution"))["score"]


def from_macos(root):
    lay_out(root / "pack/My Model/solution")
    for clutter in ("__MACOSX/._model.py", "My Model/.DS_Store", "My Model/solution/._model.py"):
        (root / "pack" / clutter).parent.mkdir(exist_ok=True)
        (root / "pack" / clutter).write_bytes(b"\0\5\26\7")
    return shutil.make_archive(root / "Submission", "zip", root / "pack")


def with_dot_names(root):
    subprocess.run(
        ["tar", "czf", root / "s.tar.gz", "-C", lay_out(root / "solution").parent, "./solution"], check=True
    )
    return root / "s.tar.gz"


def in_other_case(root):
    return (lay_out(root / "s") / "model.py").rename(root / "s/Model.PY").parent


def through_a_link(root):
    (root / "link").symlink_to(lay_out(root / "s"))
    return root / "link"


@pytest.mark.parametrize(
    "pack",
    [
        from_macos,
        with_dot_names,
        in_other_case,
        through_a_link,
        lambda root: lay_out(root / "workspace/solution").parent,
        lambda root: lay_out(root / "s", lambda text: codecs.BOM_UTF8 + text.replace("\n", "\r\n").encode()),
        lambda root: lay_out(root / "s", lambda text: text.encode("utf-16")),
    ],
)
def test_submissions_as_people_pack_them_score_as_clean_ones(tmp_path, clean_score, pack):
    assert judged(pack(tmp_path))["score"] == clean_score > 0


def test_two_candidates_for_the_solution_are_not_guessed_between(tmp_path):
    lay_out(tmp_path / "old"), lay_out(tmp_path / "new")
    assert "could both be the solution" in judged(tmp_path)["summary"]


def test_links_and_empty_folders_are_invalid(tmp_path):
    assert "tar -C dir ." in judged(tmp_path)["summary"]
    (lay_out(tmp_path / "s") / "weights").symlink_to("/etc/passwd")
    assert "'weights' is a link" in judged(tmp_path / "s")["summary"]
    (tmp_path / "solution").symlink_to(lay_out(tmp_path / "elsewhere"))
    assert "must be a folder, not a link" in judged(tmp_path)["summary"]


def test_no_process_outlives_the_judge(tmp_path):
    source = 'import subprocess\nraise SystemExit(f\'child {subprocess.Popen(["sleep", "60"]).pid} \')'
    pid = judged(write_model(tmp_path, source))["summary"].rpartition("child ")[2].split()[0]
    assert not Path("/proc", str(int(pid))).exists()


def test_as_root_the_worker_is_fully_confined_and_cannot_reach_the_cache(tmp_path):
    if os.geteuid() != 0:
        pytest.skip("only root can give the worker a user of its own")
    task = load(MITBIH)
    labels = next(data.prepare(task, task.cohort("smoke"))["smoke_hidden"].glob("*.labels.npy"))
    result = judged(write_model(tmp_path, f"import os\nassert os.getuid() >= 40000\nopen({str(labels)!r})"))
    assert all(result["isolation"][guard] for guard in IN_AN_IMAGE)
    assert "PermissionError" in result["summary"] or "FileNotFoundError" in result["summary"]
    assert labels.parents[1].stat().st_mode & 0o077 == 0


def test_a_bug_in_the_evaluator_is_not_blamed_on_the_submission(tmp_path):
    replace_in(
        copy_task(tmp_path) / "judge/evaluator.py", "    return score", "    {}['label N']\n    return score"
    )
    done = cli("judge", "mit", "trivial", "--cohort", "smoke", "--json", cwd=tmp_path)
    assert done.returncode == 2
    assert re.search(r"judge/evaluator.py, line \d+: KeyError: 'label N'", json.loads(done.stdout)["error"])
    task = load(MITBIH, tmp_path / "task_repo")
    printed = Here("sforge1").run(task, task.cohort("smoke"), read_submission(task, "trivial"))
    _, block, _, in_full = printed.splitlines()
    assert "label N" in json.loads(in_full.removeprefix(FULL_RESULT))["fault"]
    assert (json.loads(block)["valid"], json.loads(block)["metrics"]) == (False, {"judge_fault": True})
    assert "label N" not in block


def test_a_bug_in_the_adapter_is_the_tasks_but_a_wrong_signature_is_the_submissions(new_task, tmp_path):
    wrong = write_model(tmp_path / "wrong", "def fit(): pass\npredict = fit")
    assert failed_gate(judged(wrong, task="mine", cwd=tmp_path)) == "runs"
    adapter = (
        "from kits.beats import adapter\nclass Adapter(adapter.Adapter):\n    def fit(self, m): m.feilds"
    )
    (new_task.folder / "public/adapter.py").write_text(adapter)
    replace_in(new_task.folder / "task.yaml", "kits.beats.adapter:Adapter", "public.adapter:Adapter")
    done = cli("judge", "mine", "trivial", "--cohort", "smoke", cwd=tmp_path)
    assert done.returncode == 2
    assert all(text in done.stderr for text in ("A fault of the task", "public/adapter.py", "feilds"))


def test_a_new_task_scores_its_starter_below_its_reference_and_has_a_final_cohort(new_task, tmp_path):
    results = [judged(name, task="mine", cohort="final", cwd=tmp_path) for name in new_task.ladder]
    assert 0 < results[0]["score"] < results[1]["score"] < results[2]["score"]
    groups = results[2]["metrics"]["groups"]
    assert list(groups) == ["clean", "lead_off", "noisy"] and groups["clean"] > groups["noisy"]
    assert results[2]["score"] == pytest.approx(sum(groups.values()) / 3, abs=1e-3)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["mitbhi", "starter"], "no task 'mitbhi'"),
        (["", "starter"], "could mean"),
        (["mit", "nothing.zip"], "no submission 'nothing.zip'"),
        (["mit", "starter", "--cohort", "smok"], "Did you mean 'smoke'"),
        (["mit", "starter", "--time-limit", "nan"], "above 0"),
        (["mit", "starter", "--task-repo", "docs"], "no task repo"),
    ],
)
def test_usage_errors_name_the_cause(arguments, message):
    done = cli("judge", *arguments)
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr


def test_an_archive_bomb_is_refused_under_a_memory_cap(tmp_path):
    member, bomb = tarfile.TarInfo("solution/model.py"), tmp_path / "bomb.tar.gz"
    member.size = 4 << 30
    bomb.write_bytes(gzip.compress(member.tobuf()) + gzip.compress(bytes(1 << 20)) * 4096)
    result = judged(
        bomb,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (512 << 20,) * 2),
        env={"OPENBLAS_NUM_THREADS": 1},
    )
    assert not result["valid"]
    assert "unpacks to more than" in result["summary"]


def test_a_new_tasks_reference_adds_up_its_votes_alike_every_time(new_task, tmp_path):
    """On `final` some beats are tied, so the last bit decides their label."""
    watched = shutil.copytree(new_task.solutions["reference"], tmp_path / "watched")
    with (watched / "model.py").open("a") as model:
        model.write("answer = predict\ndef predict(m, r):\n")
        model.write("    print(hash(m.predict_proba(features(r)).tobytes()))\n    return answer(m, r)\n")
    first, second = (judged(watched, task="mine", cohort="final", cwd=tmp_path) for _ in range(2))
    assert len(first["log"].split()) == 9
    assert (first["log"], first["score"]) == (second["log"], second["score"])


def test_no_worker_can_foresee_the_final_conditions_or_learn_from_the_leads_names(new_task, tmp_path):
    model = """
        import numpy as np
        fit = len
        def predict(model, record):
            levels = [third.std(0) for third in np.array_split(record.signal, 3)]
            print(record.name, *record.leads, np.argmin(levels))
            return ["N"] * len(record.beats)
    """

    def places_of_the_dead_lead():
        log = judged(write_model(tmp_path / "m", model), task="mine", cohort="final", cwd=tmp_path)["log"]
        seen = [line.split()[1:] for line in log.splitlines() if line.startswith("hidden")]
        assert {tuple(each[:2]) for each in seen} == {("lead1", "lead2")}
        return [each[2] for each in seen]

    first = places_of_the_dead_lead()
    replace_in(new_task.folder / "task.yaml", "p28]", "p28, p29]")  # a record that the others know nothing of
    second = places_of_the_dead_lead()
    assert all(first != second[:at] + second[at + 1 :] for at in range(9)) and first != second[:8]


def test_files_that_did_not_arrive_as_they_were_sent_are_a_fault_of_ours(new_task, monkeypatch):
    from ecg_edgebench.judging import runners, submissions

    starter, arguments = submissions.read_submission(new_task, "starter"), runners.judge_arguments
    monkeypatch.setattr(
        runners, "judge_arguments", lambda *given: [*arguments(*given), f"--expect={starter.sha256}"]
    )
    for sent, fault in (
        (starter, None),
        (submissions.Submission("lost", {}), "did not reach the judge whole"),
    ):
        found = json.loads(runners.Here().run(new_task, new_task.cohort("smoke"), sent))["fault"]
        assert fault in found if fault else found is None
