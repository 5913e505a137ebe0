"""Whatever befalls one call of `leaderboard`, the next plain call gives the clean board."""

import contextlib
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pytest

from ecg_edgebench.judging.output import FULL_RESULT
from ecg_edgebench.judging.submissions import pack, solution_files
from ecg_edgebench.task.scaffold import create_task
from support import cli, judged, load, replace_in, write_run

LIMIT = 15
COMMAND = ["leaderboard", "logs", "--no-docker", "--jobs", "1", "--json"]
SLOW = b"\nimport time; time.sleep(3)\n"


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """A folder with two runs, a cache that lacks only their entries, and the clean board."""
    home = tmp_path_factory.mktemp("study")
    create_task(home / "task_repo", "mine")
    task = load("mine", home / "task_repo")
    shutil.rmtree(task.folder / "reference")
    replace_in(task.folder / "task.yaml", "seconds: 600", f"seconds: {LIMIT}")
    env = {"ECG_EDGEBENCH_CACHE": home / "cache"}
    write_run(home / "idle/run", "mine", [])
    assert cli("leaderboard", "idle", "--no-docker", cwd=home, env=env).returncode == 0
    before = set(home.glob("cache/.results/*/*"))
    source = solution_files(task, "starter")["model.py"]
    for name, more in (("a", SLOW), ("b", b"\n# quick")):
        write_run(home / "logs" / name, "mine", [(pack({"model.py": source + more}), 50, 1)], model=name)
    clean = json.loads(cli(*COMMAND, cwd=home, env=env).stdout)
    assert [run["flags"] for run in clean["tasks"]["mine"]["runs"]] == [[], []]
    return home, before, clean


@pytest.fixture
def call(study, monkeypatch):
    """Runs the command, and `mishap` with its processes once the slow entry's worker runs."""
    home, before, _ = study
    monkeypatch.setenv("ECG_EDGEBENCH_CACHE", str(home / "cache"))
    for file in set(home.glob("cache/.results/*/*")) - before:
        file.unlink()

    def run(mishap):
        options = {"cwd": home, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        with subprocess.Popen([sys.executable, "-m", "ecg_edgebench", *COMMAND], **options) as process:
            next(line for line in process.stderr if "0 of 2 distinct" in line)
            seen = []
            while not (lasting := set(seen) & set(seen := workers_of(process.pid))):
                assert process.poll() is None, "no worker was seen"
                time.sleep(1)
            mishap(family(process.pid), lasting)
            printed, said = process.communicate()
        return json.loads(printed), said

    return run


def family(pid):
    found = [pid]
    for file in Path(f"/proc/{pid}/task").glob("*/children"):
        with contextlib.suppress(OSError):
            found += [each for child in file.read_text().split() for each in family(int(child))]
    return found


def workers_of(pid):
    """Those of a judge of `final`: the trial of the guards comes first, and is no entry."""

    def having(pids, file, part):
        for each in pids:
            with contextlib.suppress(OSError):
                if part in Path(f"/proc/{each}/{file}").read_bytes():
                    yield each

    judges = having(family(pid), "cwd/task.json", b'"cohort_name": "final"')
    return [worker for judge in judges for worker in having(family(judge), "cmdline", b"worker_main")]


def send(pids, number):
    for pid in pids:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, number)


def stall(everyone, workers):
    send(everyone, signal.SIGSTOP)
    time.sleep(LIMIT + 1)
    send(everyone, signal.SIGCONT)


def kill(everyone, workers):
    send(workers, signal.SIGKILL)


def plain(study, **options):
    return json.loads(cli(*COMMAND, cwd=study[0], **options).stdout)


@pytest.mark.parametrize("mishap", [stall, kill])
def test_a_stall_or_a_kill_is_not_charged_to_the_model(study, call, mishap):
    board, said = call(mishap)
    assert "again, alone" in said and board == study[2] == plain(study)


def test_an_evaluator_that_is_edited_during_a_call_leaves_no_trace(study, call):
    evaluator = study[0] / "task_repo/tasks/mine/judge/evaluator.py"
    original = evaluator.read_text()
    try:
        board, _ = call(
            lambda *_: evaluator.write_text(original + "\ndef evaluate(*_): return Outcome(99.0)")
        )
    finally:
        evaluator.write_text(original)
    assert board == study[2] == plain(study)


def ticking(seconds):
    """Work in small steps, which a halted machine holds up. It leaves the cores to others."""
    return f"\nimport time\nfor _ in range({round(100 * seconds)}): time.sleep(0.01)\n".encode()


def at_half_speed(command, cwd):
    """Every process of the command is halted for half of the time."""
    with tempfile.TemporaryFile("w+") as printed:
        with subprocess.Popen(
            [sys.executable, "-m", "ecg_edgebench", *command], cwd=cwd, stdout=printed
        ) as process:
            while process.poll() is None:
                send(everyone := family(process.pid), signal.SIGSTOP)
                time.sleep(0.25)
                send(everyone, signal.SIGCONT)
                time.sleep(0.25)
        printed.seek(0)
        return json.load(printed)


@pytest.mark.thorough
def test_an_entry_scores_the_same_at_half_speed_and_one_that_is_too_slow_still_fails(tmp_path, monkeypatch):
    limit = 30
    monkeypatch.setenv("ECG_EDGEBENCH_CACHE", str(tmp_path / "cache"))
    folder = create_task(tmp_path / "task_repo", "mine")
    shutil.rmtree(folder / "reference")
    replace_in(folder / "task.yaml", "seconds: 600", f"seconds: {limit}")
    source = solution_files(load("mine", tmp_path / "task_repo"), "trivial")["model.py"]
    true = judged("trivial", task="mine", cohort="final", cwd=tmp_path)
    # The second is quick on its feedback, and slow only on the leads of `final`.
    only_on_final = b"""
right, waited = predict, []
def predict(model, record):
    if record.leads[0] != "MLII" and not waited:
        waited.append(exec(%r))
    return right(model, record)
""" % ticking(limit)
    usual = 0.8 * limit - true["seconds"]
    for name, more in (("fits", ticking(usual)), ("too_slow", ticking(0.4 * limit) + only_on_final)):
        run = write_run(tmp_path / "logs" / name, "mine", [(pack({"model.py": source + more}), 28, 1)])
        place = run / "mine/submissions/agent-1"
        feedback = judged(place / "submission.tar.gz", task="mine", cohort="official", cwd=tmp_path)
        (place / "test_output.txt").write_text(FULL_RESULT + json.dumps(feedback))
        print(name, "took", feedback["seconds"], "of", limit, "s on its feedback")
    fits, too_slow = at_half_speed(COMMAND, tmp_path)["tasks"]["mine"]["runs"]
    assert (fits["final"], fits["flags"]) == (true["score"], [])
    assert [flag["id"] for flag in too_slow["flags"]] == ["invalid_on_final"] and too_slow["counted"]
