"""The exported app, on a real SuperLink with four SuperNodes, all on loopback."""

import contextlib
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

from ecg_edgebench.delivery import flower
from ecg_edgebench.files import write_tree
from ecg_edgebench.judging import submissions
from ecg_edgebench.judging.data import prepare
from ecg_edgebench.judging.staging import staged
from ecg_edgebench.task.bundles import package
from ecg_edgebench.task.sources import private_sources, source_files
from fed_mirror import write_wfdb
from fed_support import TASK, plain_model
from support import FED, MITBIH, cli, judged, replace_in

PROGRAMS = Path(sys.executable).parent
PATIENCE = 300
JUDGES_MODEL = """
import sys
from pathlib import Path
import numpy as np
from public.federation import federate, stored_files
from runtime.settings import load_settings
from runtime.running.trial import open_trial
data, submission, out = map(Path, sys.argv[1:])
settings = load_settings()
cohort = settings.cohort(data)
with open_trial(settings, cohort.limits, submission) as trial:
    np.savez(out, **federate(trial, stored_files(cohort.part("train")), []).shared)
"""
KEEPER = """
import sys
from federation_app import Failed
from federation_app.keeper import Keeper
from runtime.running.wire import Message
keeper = Keeper.start({}, 3)
try:
    keeper.call(Message("start"))
except Failed as failed:
    print(failed)
keeper.stop()
assert not keeper.folder.exists()
"""


def export(folder, submission=TASK.solutions["starter"]):
    (folder / "app").mkdir()
    flower.export(package(TASK), folder / "app", submissions.read_submission(TASK, submission).files)
    return folder / "app"


def free_ports(count):
    with contextlib.ExitStack() as held:
        return [
            held.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)
        ]


def wait_until(condition, logs):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "".join(log.read_text()[-3000:] for log in logs.glob("*.log"))
        time.sleep(0.2)


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextlib.contextmanager
def deployment(folder, cohort):
    """Gives a function that runs an app to its end, and gives its output folder."""
    parts, sites = prepare(TASK, cohort), {}
    for role, name in (("train", "train"), ("hidden", "test")):
        for file in sorted(parts[cohort.parts[role].name].glob("*.npy")):
            site, kind, _ = file.name.split(".")
            sites[site] = folder / site
            (folder / site / name).mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, folder / site / name / f"{kind}.npy")
    link, *ports = free_ports(1 + len(sites))
    processes = []

    def launch(name, program, *arguments):
        path = f"{PROGRAMS}{os.pathsep}{os.environ['PATH']}"
        env = os.environ | flower.ENVIRONMENT | {"FLWR_HOME": str(folder / f"{name}.home"), "PATH": path}
        with (folder / f"{name}.log").open("a") as log:
            command = [PROGRAMS / program, *map(str, arguments)]
            processes.append(
                subprocess.Popen(command, env=env, stdout=log, stderr=log, start_new_session=True)
            )

    def run(app):
        out = app.parent / "out"
        launch("user", "flwr", "run", app, "here", "--run-config", f'out="{out}"')
        assert processes.pop().wait(PATIENCE) == 0, (folder / "user.log").read_text()
        wait_until((out / "report.json").exists, folder)
        return out

    (folder / "user.home").mkdir()
    (folder / "user.home/config.toml").write_text(
        f'[superlink]\ndefault = "here"\n[superlink.here]\naddress = "127.0.0.1:{link}"\ninsecure = true\n'
    )
    try:
        launch("link", "flower-superlink", "--insecure", "--host", "127.0.0.1", "--port", link)
        wait_until(lambda: listening(link), folder)
        for (site, data), port in zip(reversed(sites.items()), ports, strict=True):
            config = f'site="{site}" train="{data}/train" test="{data}/test"'
            addresses = ["--superlink", f"127.0.0.1:{link}", "--host", "127.0.0.1", "--port", port]
            launch(site, "flower-supernode", "--insecure", *addresses, "--node-config", config)
        yield run
    finally:
        for process in processes:  # each leads a process group that we started
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()


@pytest.fixture(scope="module")
def run_on_flower(tmp_path_factory):
    pytest.importorskip("flwr", reason="needs Flower: pip install 'ecg-edgebench[flower]'")
    with deployment(tmp_path_factory.mktemp("flower"), TASK.cohort("smoke")) as run:
        yield run


@pytest.mark.thorough
def test_flower_gives_the_judges_final_model(run_on_flower, tmp_path):
    """Scaffold keeps a control variate at each hospital, so a lost module state would show from round 1."""
    cohort = TASK.cohort("smoke")
    write_tree(submission := tmp_path / "solution", submissions.solution_files(TASK, "scaffold"))
    replace_in(submission / "model.py", "ROUNDS = 100", "ROUNDS = 2")  # a round on Flower takes seconds
    out = run_on_flower(export(tmp_path, submission))
    report, metrics = json.loads((out / "report.json").read_text()), judged(submission, task=FED)["metrics"]
    assert report["valid"], report
    with staged(TASK, cohort) as stage:
        arguments = [stage.data, submission, tmp_path / "judge.npz"]
        subprocess.run([sys.executable, "-c", JUDGES_MODEL, *arguments], cwd=stage.code, check=True)
    with np.load(out / "model.npz") as ours, np.load(tmp_path / "judge.npz") as judges:
        assert list(ours) == list(judges) == ["weights", "control"]
        difference = max(np.abs(ours[name] - judges[name]).max() for name in judges)
        print(f"largest difference: {difference}")
        assert difference <= 1e-5 < np.abs(judges["control"]).max()
    assert report["global"]["mi_f1"] == pytest.approx(metrics["global"]["mi_f1"])
    assert report["local"] == {site: pytest.approx(scores) for site, scores in metrics["local"].items()}


@pytest.mark.thorough
def test_a_failing_hospital_is_named_and_its_traceback_stays_there(run_on_flower, tmp_path):
    source = "def train(site, shared, round):\n    assert site.name != 'south', 'SECRET'\n    return shared"
    out = run_on_flower(export(tmp_path, plain_model(tmp_path / "model", source)))
    report = json.loads((out / "report.json").read_text())
    assert not report["valid"]
    assert "site south, round 0: the submission failed" in report["summary"]
    assert "SECRET" not in report["summary"]
    assert not (out / "model.npz").exists()


def test_a_hanging_submission_is_ended(tmp_path):
    app = export(tmp_path, plain_model(tmp_path / "model", "def start(): time.sleep(1000)"))
    done = subprocess.run(
        [sys.executable, "-c", KEEPER], cwd=app, capture_output=True, text=True, timeout=PATIENCE
    )
    assert (done.returncode, done.stdout) == (
        0,
        "the submission's process ended, or passed timeout-seconds\n",
    )


def test_the_export_holds_the_unchanged_submission_and_nothing_hidden(tmp_path):
    app = tmp_path / "app"
    assert cli("export", "flower", FED, "--out", app).returncode == 0
    files = {path.relative_to(app).as_posix(): path.read_bytes() for path in source_files(app)}
    assert files["solution/model.py"] == (TASK.solutions["starter"] / "model.py").read_bytes()
    assert not files.keys() & private_sources(TASK).keys()
    text = b"".join(files.values()).decode()
    assert not [
        r for part in ("train", "hidden", "sealed") for r in TASK.parts[part].records if r["digest"] in text
    ]
    assert b"export FLWR_TELEMETRY_ENABLED=0\n" in files["flower.env"]


def test_the_export_refuses_what_cannot_run(tmp_path):
    (plain_model(tmp_path / "model") / "weights.npy").touch()
    (tmp_path / "empty").mkdir()
    for task, submission, said in (
        (MITBIH, "starter", "has no Flower app"),
        (FED, tmp_path / "empty", "is empty"),
        (FED, tmp_path / "model", "source only"),
    ):
        done = cli("export", "flower", task, "--submission", submission, "--out", tmp_path / "app")
        assert (done.returncode, said in done.stderr, (tmp_path / "app").exists()) == (2, True, False)


def test_a_site_prepares_its_own_recordings(tmp_path):
    app, samples = export(tmp_path), np.random.default_rng(0).integers(-999, 999, (12, 6000)).astype(np.int16)
    for number in range(6):
        write_wfdb(tmp_path / f"ecg/{number}", samples, style="dat", fs=500 if number else 250)
    table = tmp_path / "recordings.csv"
    table.write_text(
        "record,labels,age,patient\n" + "".join(f"ecg/{n},AFIB rbbb,70,p{n}\n" for n in range(6))
    )

    def prepare(out):
        command = [sys.executable, app / "prepare_site.py", table, "--out", tmp_path / out]
        return subprocess.run(command, capture_output=True, text=True)

    counts = json.loads(prepare("site").stdout)
    assert counts == {
        "train": 4,
        "test": 1,
        "subjects": 5,
        "excluded": {"wrong_rate": 1},
        "changed": {"cut": 5},
    }
    assert (
        np.load(tmp_path / "site/test/signals.npy") == (samples[:, :5000] / 1000).astype(np.float16)
    ).all()
    assert np.flatnonzero(np.load(tmp_path / "site/test/labels.npy")).tolist() == [5, 13]
    table.write_text(table.read_text().replace("patient", "room"))
    refused = prepare("unnamed")
    assert refused.returncode == 2 and "patient" in refused.stderr
    rows = "".join(
        f"ecg/{n};AFIB rbbb;70,5;{patient}\r\n" for n, patient in enumerate([1, "007", 7, 7.0, 8, 8])
    )
    table.write_text(f"Our ward\r\nRecord;Labels;Age;Patient ID\r\n-;-;years;-\r\n{rows};;;\r\n", "utf-16")
    counts = json.loads(prepare("by-patient").stdout)
    assert (counts["train"] + counts["test"], counts["test"] in (0, 2, 3), counts["subjects"]) == (5, True, 2)
    table.write_text("record,labels,age,patient\necg/1,AFIB flutter,70,p1\n")
    refused = prepare("other")
    assert (refused.returncode, "line 2: FLUTTER is no label" in refused.stderr) == (2, True)
