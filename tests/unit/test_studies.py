"""A study's queue, and what surrounds each run, with runs that end at once and without Docker."""

import json
import os
import subprocess
import sys
import threading
import time
from types import SimpleNamespace

import pytest
from sforge.harness.backend.base import StreamingExecResult

from ecg_edgebench.analysis.runs import run_record
from ecg_edgebench.gateway.faults import Failure
from ecg_edgebench.harness import agent_side, agents, images, judge_side, proof
from ecg_edgebench.harness.plan import Model, Plan
from ecg_edgebench.results.launch import Launch
from ecg_edgebench.results.requests import REQUEST_LOG, Request, Usage
from ecg_edgebench.studies import forecast, patience
from ecg_edgebench.studies import providers as checks
from ecg_edgebench.studies.capacity import Capacity
from ecg_edgebench.studies.logbook import Logbook
from ecg_edgebench.studies.one_run import Run
from ecg_edgebench.studies.study import Study
from ecg_edgebench.task.bundles import package
from launching import within
from support import FED, MITBIH, load

A, B = (Model(agents.find("codex"), name) for name in "ab")
FOR_ONE = Capacity(8, 24, {})


@pytest.fixture(scope="module")
def packages():
    return [package(load(task_id), "official") for task_id in (MITBIH, FED)]


def work(folder, seconds=100.0, dollars=7.0):
    """Leaves what SForge and the gateway would."""
    start = time.time() - seconds
    (folder / "run_config.json").write_text(run_record.read(folder).model_dump_json())
    (folder / "started_at").write_text(f"some day\n{start}\n")
    (folder / "final_result.json").write_text(json.dumps({"runtime_seconds": seconds, "timed_out": True}))
    request = Request(ts=start, status=200, usage=Usage(output_tokens=1), dollars=dollars)
    (folder / REQUEST_LOG).write_text(request.model_dump_json() + "\n")


@pytest.fixture
def carried_out(packages, tmp_path, monkeypatch):
    """Gives the model and task of each run that a call started. `endings` are by model, and then `time`."""
    monkeypatch.setattr(images, "prepare", lambda *given: "")
    monkeypatch.setattr(checks, "check", lambda provider: None)
    monkeypatch.setattr(patience, "check", lambda provider: None)

    def call(room=FOR_ONE, tasks=1, endings=None, **settings):
        def end_at_once(run):
            work(run.folder)
            coming = (endings or {}).get(run.standing.model)
            return coming.pop(0) if coming else "time"

        monkeypatch.setattr(Run, "_work", end_at_once)
        plan = Plan(packages[:tasks], [A, B], tmp_path, tmp_path, **{"timeout": 100} | settings)
        study = Study(plan, room, None)
        study.carry_out()
        return " ".join(run.standing.model.name + run.folder.name[0] for run in study.runs)

    return call


def test_models_take_turns_and_only_what_is_missing_starts(carried_out):
    assert carried_out(tasks=2, repeats=2) == "am bm af bf am bm af bf"
    assert carried_out(tasks=2, repeats=2) == ""
    assert carried_out(repeats=3) == "am bm"
    assert carried_out(budget=9.0) == carried_out(cpus=3) == carried_out(timeout=99) == "am bm"


def test_a_lost_run_is_replaced_and_a_model_that_keeps_failing_is_given_up(carried_out, capsys):
    assert carried_out(repeats=2, endings={A: ["failed"] * 9, B: ["provider"]}) == "am bm am bm am bm"
    told = capsys.readouterr().err
    assert "No further run of a (codex) is started, as 3" in told and "run of b" not in told
    assert carried_out(repeats=2) == "am am"


def test_a_replacement_waits_for_the_provider_but_not_for_ever(monkeypatch, capsys):
    answers = [Failure("credit", "Pay"), Failure("credit", "Pay"), None, Failure("outage", "Down")]
    monkeypatch.setattr(patience, "check", lambda provider: answers.pop(0))
    monkeypatch.setattr(Failure, "pause", lambda *given: 0)
    waiting, began = patience.Patience(A, 60), time.monotonic()
    for _ in range(5):  # lost together, to one outage
        waiting.note(began, counted=False)
    assert [waiting.allows_a_start() for _ in range(4)] == [False, False, True, True]
    assert capsys.readouterr().err.count("waits, as the account has no credit left") == 1
    hasty = patience.Patience(A, 0)
    hasty.note(began, counted=False)
    assert not hasty.allows_a_start() and hasty.has_ended


def test_a_forecast_follows_from_what_has_been_spent(packages, tmp_path):
    logbook = Logbook(Plan(packages[:1], [A, B], tmp_path, tmp_path, repeats=3, timeout=1000))
    ended, lock = logbook.claim(logbook.standings()[0])
    work(ended, 1000, 10)
    run_record.update(ended, ending="time")
    os.close(lock)
    live, lock = logbook.claim(logbook.standings()[0])
    work(live, 400, 4)
    first, second = forecast.progress(standings := logbook.standings())
    assert (first.done, first.under_way, first.left, first.dollars) == (1, 1, 1, 14)
    assert first.dollars_left == pytest.approx(16, rel=0.05) and second.dollars_left is None
    assert forecast.seconds_left(standings, FOR_ONE) == pytest.approx(4600, abs=30)
    assert forecast.seconds_left(standings, Capacity(16, 48, {})) == pytest.approx(2600, abs=30)
    assert (len(logbook.at_work()), logbook.abandoned()) == (1, [])
    os.close(lock)
    assert (logbook.at_work(), logbook.abandoned(), len(logbook.standings()[0].lost)) == ([], [live], 1)


@pytest.mark.parametrize("asked", ["read", "is_held"])
@pytest.mark.parametrize("ends_first", [True, False])
def test_a_run_that_ends_while_it_is_read_is_whole_and_not_replaced(
    packages, tmp_path, monkeypatch, asked, ends_first
):
    logbook = Logbook(Plan(packages[:1], [A], tmp_path, tmp_path, timeout=100))
    _, lock = logbook.claim(logbook.standings()[0])
    ask = getattr(run_record, asked)

    def end_meanwhile(folder):
        monkeypatch.setattr(run_record, asked, ask)
        earlier_answer = ask(folder)
        work(folder)
        run_record.update(folder, ending="time")
        os.close(lock)
        return ask(folder) if ends_first else earlier_answer

    monkeypatch.setattr(run_record, asked, end_meanwhile)
    assert logbook.standings()[0].left == 0
    assert [(run.seconds, run.dollars) for run in logbook.standings()[0].counted] == [(100, 7)]


def test_what_the_first_release_of_run_printed_still_opens():
    run = {"task": "t", "run_id": "r", "started": True, "seconds": 1.5, "submissions": 1, "feedback": 2.0}
    printed = {"format": 1, "kind": "run", "logs": "logs", "runs": [run | {"final": None, "problem": None}]}
    assert Launch.model_validate(printed).model_dump(exclude_unset=True) == printed


def test_an_agent_that_keeps_ending_is_resumed_until_its_time_is_over(monkeypatch):
    clock = SimpleNamespace(now=0.0)

    def wait(seconds):
        clock.now += seconds

    class EndsAtOnce:
        def exec_run_with_timeout(self, *arguments, **options):
            wait(0.3)
            return StreamingExecResult("", 1, False, 0.3)

    class Backend(agent_side._AtWork, EndsAtOnce): ...

    monkeypatch.setattr(agent_side, "time", SimpleNamespace(monotonic=lambda: clock.now))
    monkeypatch.setattr(run_record, "update", lambda folder, **changes: None)
    backend, stopping = (
        Backend(SimpleNamespace(folder=None)),
        SimpleNamespace(wait=wait, is_set=lambda: False),
    )
    attempts = [
        backend.exec_run_with_timeout(None, [], int(43200 - clock.now), log_file="f", shutdown_event=stopping)
        for _ in range(101)  # all that SForge makes
    ]
    assert [each.timed_out for each in attempts] == [False] * 100 + [True]
    assert min(each.elapsed_seconds for each in attempts) >= 1 and 43199 <= clock.now < 43240


def test_a_runs_judges_take_turns_and_none_is_dropped():
    order, first_may_end = [], threading.Event()

    class Containers:
        def create_container(self, image, name):
            order.append(f"+{name}")
            return name

        def cleanup_container(self, handle, logger):
            order.append(f"-{handle}")

    class Backend(judge_side._InTurn, Containers): ...

    def judge(name):
        handle = Backend().create_container("image", name)
        first_may_end.wait()
        Backend().cleanup_container(handle)

    for waiting, name in enumerate("abc", 1):
        threading.Thread(target=judge, args=(name,)).start()
        assert within(20, lambda count=waiting: len(judge_side._queue) == count)
    first_may_end.set()
    judge_side.wait_until_all_are_graded()
    assert order == ["+a", "-a", "+b", "-b", "+c", "-c"]


@pytest.mark.parametrize(
    ("keeps_routes", "before", "after", "words"),
    [
        (True, ["further"], ["judge", "gateway", "route"], None),
        (False, [], ["judge", "gateway"], None),
        (True, ["further"], ["judge", "gateway", "further"], "enforces NetworkPolicy"),
        (True, [], ["judge", "gateway"], "--judge-host"),
        (False, [], ["judge", "gateway", "route"], "could reach more"),
        (False, [], ["judge"], "cannot reach the gateway"),
    ],
)
def test_an_agent_starts_only_after_the_proof(monkeypatch, keeps_routes, before, after, words):
    monkeypatch.setattr(proof, "PATIENCE_SECONDS", 0)
    place, reached = proof.Surroundings(("h", 1), ("h", 2), "127.0.0.1", "h", keeps_routes), [before]
    arguments = lambda command: f"reached: {json.dumps(reached[-1])}", place, lambda: reached.append(after)
    if words:
        with pytest.raises(RuntimeError, match=words):
            proof.isolate_and_prove(*arguments)
    else:
        proof.isolate_and_prove(*arguments)
        assert reached == [before, after]


def test_the_proofs_own_probe_finds_a_way_that_is_open(monkeypatch):
    monkeypatch.setattr(proof, "PATIENCE_SECONDS", 0)
    here = proof.Surroundings(("127.0.0.1", 0), ("127.0.0.1", 0), "127.0.0.1", "127.0.0.1", keeps_routes=True)
    not_isolated = lambda command: subprocess.check_output([sys.executable, *command[1:]], text=True)  # noqa: E731
    with pytest.raises(RuntimeError, match="could reach more"):
        proof.isolate_and_prove(not_isolated, here, lambda: None)


def test_a_fault_of_ours_costs_at_most_the_run_that_it_is_in(carried_out, capsys):
    class Broken(list):
        def pop(self, index):
            raise ValueError(super().pop(index))

    assert carried_out(endings={A: Broken(["odd"])}) == "am bm am"
    assert "ValueError('odd')" in capsys.readouterr().err
