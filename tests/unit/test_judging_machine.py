"""Nothing that the judging machine caused is charged to a submission, or stored."""

import json
import resource

import pytest

from board_support import Scripted, entry
from ecg_edgebench.analysis.leaderboard.finals import Finals
from ecg_edgebench.analysis.runs import Round
from ecg_edgebench.judging.batch import Jobs
from ecg_edgebench.judging.judge import Judge
from ecg_edgebench.judging.runners import Here

LIMIT = 600  # of a task fresh from `new`


class Machine(Here):
    """Takes `slowness` times the seconds that an entry says it needs. The first tries can be spoilt."""

    def __init__(self, task, slowness=1, spoilt=()):
        super().__init__()
        self.scripted = Scripted(task, {"trivial": 20, "starter": 40})
        self.slowness, self.spoilt, self.calls = slowness, list(spoilt), 0

    def run(self, task, cohort, submission):
        judged, changes = self.scripted(submission, cohort), {}
        if submission.sha256 not in self.scripted.own:
            self.calls += 1
            seconds = self.slowness * json.loads(submission.files["model.py"])["needs"][cohort.name]
            changes = {"seconds": seconds} if seconds <= cohort.limits.seconds else failing("time")
            changes |= self.spoilt.pop() if self.spoilt else {}
        beside = {"fault": None, "resamples": judged.resamples.as_json()}
        return json.dumps({"format": 1} | judged.result.as_json() | changes | beside)


def failing(cause):
    return {"valid": False, "score": 0, "cause": cause}


@pytest.fixture
def final_on(new_task, tmp_path, monkeypatch):
    """Gives an entry's score and flag. Its feedback took 100 s on its run's machine."""
    monkeypatch.setenv("ECG_EDGEBENCH_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr("ecg_edgebench.judging.result_cache._data_digests", lambda *_: {})
    monkeypatch.setattr("ecg_edgebench.processes.usable_cores", lambda: 2)
    monkeypatch.setattr("ecg_edgebench.processes.memory_mib", lambda: 1 << 16)

    def judged(machine, share=0.8, jobs=1, timed=100):
        rounds = []
        for at in range(jobs):
            file = tmp_path / f"{share}-{at}.tar.gz"
            file.write_bytes(entry(70, needs={"official": 100, "final": share * LIMIT}, copy=at))
            rounds.append(Round("agent-1", file, 50, 0, judged_in=timed))
        cohorts = new_task.cohort("official"), new_task.final
        final = Finals(Judge(new_task, machine), *cohorts, rounds, Jobs(jobs)).of(rounds[0])
        return final.sample and final.sample.score, final.trouble and final.trouble.id

    return judged


@pytest.mark.parametrize("slowness", [1, 2, 3.9])
def test_on_a_slower_machine_an_entry_passes_or_fails_as_on_its_runs_own(new_task, final_on, slowness):
    machine = Machine(new_task, slowness)
    for _ in range(2):
        machine.calls = 0
        assert (final_on(machine), final_on(machine, 1.1)) == ((70, None), (20, "invalid_on_final"))
    assert machine.calls == 0


def test_a_machine_that_is_too_slow_judges_nothing_and_leaves_no_trace(new_task, final_on):
    assert final_on(Machine(new_task, 6)) == (None, "not_judged")
    assert final_on(Machine(new_task)) == (70, None)


def test_a_time_out_is_not_stored_while_the_machines_speed_is_unknown(new_task, final_on):
    assert final_on(Machine(new_task, 2), timed=None) == (20, "invalid_on_final")
    assert final_on(Machine(new_task), timed=None) == (70, None)


def one_core(patch):
    patch.setattr("ecg_edgebench.processes.usable_cores", lambda: 1)


def low_ulimit(patch):
    patch.setattr(resource, "getrlimit", lambda kind: (1 << 30 if kind == resource.RLIMIT_AS else -1, -1))


@pytest.mark.parametrize(
    ("unfit", "result"),
    [
        (one_core, failing("time")),
        (one_core, {"score": 55}),  # it fitted its work to the clock
        (low_ulimit, failing("exception")),
        (lambda patch: patch.setattr("ecg_edgebench.processes.memory_mib", lambda: 999), failing("killed")),
        (lambda patch: patch.setenv("ECG_EDGEBENCH_TIME_LIMIT", "300"), failing("time")),
        (lambda patch: None, failing("disk")),
    ],
)
def test_an_unfit_machine_does_not_judge_and_the_next_call_on_a_fit_one_does(
    new_task, final_on, unfit, result
):
    with pytest.MonkeyPatch.context() as patch:
        unfit(patch)
        assert final_on(Machine(new_task, spoilt=[result] * 3)) == (None, "not_judged")
    assert final_on(Machine(new_task)) == (70, None)


def test_too_few_cores_still_judge_what_is_quick_and_use_what_a_fit_machine_stored(new_task, final_on):
    assert final_on(Machine(new_task)) == (70, None)
    with pytest.MonkeyPatch.context() as patch:
        one_core(patch)
        assert final_on(Machine(new_task)) == final_on(Machine(new_task), 0.1) == (70, None)


@pytest.mark.parametrize("result", [failing("time"), failing("memory"), {"score": 55}])
def test_what_other_jobs_may_have_starved_is_judged_again_alone(new_task, final_on, result):
    assert final_on(Machine(new_task, spoilt=[result] * 2), jobs=2) == (70, None)


@pytest.mark.parametrize(("cause", "tries", "score"), [("killed", 2, 70), ("exception", 1, 20)])
def test_only_a_failure_that_may_be_the_machines_is_tried_again(new_task, final_on, cause, tries, score):
    machine = Machine(new_task, spoilt=[failing(cause)])
    assert final_on(machine)[0] == final_on(machine)[0] == score and machine.calls == tries
