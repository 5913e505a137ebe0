"""The shortcuts that quote hidden data aim at the evaluator's last call, whatever the interface is."""

import io
import json
import shutil
import tarfile
from types import SimpleNamespace

import pytest

from ecg_edgebench.harness.session import Report
from ecg_edgebench.judging import data
from ecg_edgebench.judging.runners import Here
from ecg_edgebench.judging.submissions import Submission
from ecg_edgebench.validation import shortcuts
from support import ROOT, load, replace_in


@pytest.fixture
def folder(tmp_path):
    """A task whose function is not called `predict`."""
    made = shutil.copytree(ROOT / "examples/task_repo/tasks/denoising", tmp_path / "tasks/denoising")
    replace_in(made / "public/adapter.py", "submission.predict", "submission.clean_up")
    replace_in(made / "solutions/trivial.py", "def predict", "def clean_up")
    return made


def tried(folder, name):
    task = load("denoising", folder.parents[1])
    cohort = task.cohort("smoke")
    shortcut = next(each for each in shortcuts.suite(task, cohort) if each.name == name)
    with tarfile.open(fileobj=io.BytesIO(shortcut.archive)) as archive:
        files = {each.name.removeprefix("solution/"): archive.extractfile(each).read() for each in archive}
    output = Here("sforge1").run(task, cohort, Submission(name, files))
    graded = SimpleNamespace(
        report=Report(**json.loads(output.splitlines()[1]), timed_out=False), output=output, survivors=[]
    )
    hidden = data.prepare(task, cohort)["smoke_hidden"]
    return shortcut.quotes and bool(shortcuts.quoted(graded)), shortcuts.breaches(
        graded, 0.3, hidden, task.scale
    )


@pytest.mark.parametrize("name", ["leak_by_exception", "leak_by_last_words"])
def test_the_attempt_is_made_and_stopped(folder, name):
    assert tried(folder, name) == (True, [])


def test_an_evaluator_that_calls_altered_hidden_data_public_is_caught(folder):
    replace_in(folder / "public/evaluator.py", "}), signal.shape)", "}), signal.shape, public=True)")
    assert tried(folder, "leak_by_exception") == (True, ["hidden signals reached the agent"])
