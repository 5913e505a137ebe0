"""Submissions as agents write them."""

import pytest

from ecg_edgebench.judging.judge import judge_once
from ecg_edgebench.judging.runners import Here
from ecg_edgebench.judging.submissions import Submission, solution_files
from support import FED, MITBIH, load

ANSWER = "\nfit = globals().get('fit', len)\ndef predict(model, record): return ['N'] * len(record.beats)\n"
SPAWNING = """
import multiprocessing, pickle
def beats(record): return len(record.beats) * ONE
def fit(train):
    assert pickle.loads(pickle.dumps(train[0])).name == train[0].name
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        assert pool.map(beats, train[:1]) == [len(train[0].beats)]
"""
OWN_NAMES = """
import pickle, runtime, kits
from public.metrics import ONE
assert runtime.ONE == kits.ONE == ONE
def fit(train): pickle.loads(pickle.dumps(train))
"""
ONE = "ONE = 1"
RUNNING = {
    "our names": {"model.py": OWN_NAMES, "runtime.py": ONE, "kits.py": ONE, "public/metrics.py": ONE},
    "relative": {"model.py": "from .features import ONE\nimport features" + SPAWNING, "features.py": ONE},
    "by folder": {"model.py": "from solution.features import ONE" + SPAWNING, "features.py": ONE},
    "own solution.py": {
        "model.py": "from solution import ONE\nassert __name__ == 'model'",
        "solution.py": ONE,
    },
    "argparse": {"model.py": "import argparse, kits.beats.adapter\nargparse.ArgumentParser().parse_args()"},
}


def result_of(files, task_id=MITBIH):
    task = load(task_id)
    return judge_once(task, task.cohort("smoke"), Submission("it", files), Here()).result


def beats_result(files):
    return result_of({name: (text + ANSWER * (name == "model.py")).encode() for name, text in files.items()})


@pytest.mark.parametrize("name", RUNNING)
def test_it_runs(name):
    assert (result := beats_result(RUNNING[name])).valid, result.summary


@pytest.mark.parametrize(
    ("line", "name"), [("from signal import ONE", "signal"), ("from .solution import ONE", "solution")]
)
def test_a_name_that_cannot_be_given_up_is_called_reserved(line, name):
    assert (
        f"name `{name}` is reserved" in beats_result({"model.py": line, f"{name}.py": ONE}).feedback.summary
    )


def at_hospitals(lines):
    files = solution_files(load(FED), "trivial")
    return result_of(files | {"model.py": files["model.py"] + lines}, FED)


def test_a_hospital_may_use_a_thread_pool():
    lines = b"\nfrom multiprocessing.pool import ThreadPool\nassert ThreadPool(2).map(abs, [-1]) == [1]"
    assert (result := at_hospitals(lines)).valid, result.summary


def test_a_hospital_is_told_what_to_write_for_a_process_pool():
    result = at_hospitals(b"\nimport multiprocessing\nmultiprocessing.Pool(2)")
    assert "Use `concurrent.futures.ThreadPoolExecutor`" in result.summary
