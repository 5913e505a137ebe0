"""A task without a kit gets a loader and a local scorer, and instructions name only tools that are there."""

import shutil

import numpy as np
import pytest

import upgrading
from ecg_edgebench import releases
from ecg_edgebench.delivery import generated
from ecg_edgebench.task import bundles
from ecg_edgebench.validation.checks import run_check
from ecg_edgebench.validation.context import Context
from support import ROOT, load, replace_in, write_model
from workspaces import workspace

QRS = ROOT / "examples/task_repo/tasks/qrs_detection"


def copied(source, folder):
    return shutil.copytree(source, folder / "task_repo/tasks" / source.name)


def tools(folder):
    task = load(folder.name, folder.parents[1])
    generated.write(folder.parents[2], generated.render([task], {}))
    return run_check("tools", Context(folder.parents[2], [task], releases.locate()))


def test_the_scorer_runs_the_tasks_evaluator_on_folds_that_share_no_record(tmp_path):
    python = workspace(load("qrs", QRS.parents[1]), tmp_path / "work")
    assert (
        python("-c", "from dataset import load_train; print(len(load_train()['a1.beats']))").stdout == "40\n"
    )
    remembers = """
        def fit(train, fs):
            print(len(train))
            return {signal.tobytes(): beats for signal, beats in train}
        def predict(model, signal, fs): return model.get(signal.tobytes(), [])
    """
    done = python("score.py", write_model(tmp_path / "remembers", remembers), "--folds", 4)
    assert done.stdout.endswith("score: 0.0000\n") and done.stderr.splitlines().count("3") == 4
    saved = np.load(tmp_path / "work/out_of_fold.npz")
    assert sorted(saved["subjects"]) == ["a1", "a2", "a3", "a4"] and saved["counts"].sum() == 160
    assert not (tmp_path / "work/judge").exists() and not (tmp_path / "work/runtime/judge").exists()
    done = python("score.py", write_model(tmp_path / "broken", "fit = max\n1 / 0"), "--check")
    assert done.returncode == 1 and "ZeroDivisionError" in done.stdout


def test_a_task_with_a_private_evaluator_is_promised_no_scorer_and_gets_one_by_moving_it(tmp_path):
    folder = upgrading.own_parts(tmp_path / "task_repo/tasks")
    files = bundles.package(load("own", tmp_path / "task_repo")).work.files
    assert "dataset.py" in files and "score.py" not in files and "scorer" not in files["TASK.md"]
    assert "Without a score.py" in tools(folder).message
    (folder / "judge/evaluator.py").rename(folder / "public/evaluator.py")
    python = workspace(load("own", tmp_path / "task_repo"), tmp_path / "work")
    assert "f1_micro over 2 patients" in python("score.py").stdout
    assert "The local scorer" in (tmp_path / "work/TASK.md").read_text()


@pytest.mark.parametrize(
    ("sentence", "named"),
    [
        ("Run `python plot.py 100`.", "plot.py"),
        ("Use `from dataset import load_test`.", "dataset.load_test"),
        ("Read `public/metric.py`.", "public/metric.py"),
        ("Try the local\nscorer.", "a local scorer"),
    ],
)
def test_validate_fails_when_instructions_name_a_tool_that_the_workspace_lacks(tmp_path, sentence, named):
    folder = upgrading.own_parts(tmp_path / "task_repo/tasks")
    replace_in(folder / "TASK.md", "You have", f"`from numpy import array` works. {sentence} You have")
    found = tools(folder)
    assert found.status == "failed" and f"name {named}" in found.message and "numpy" not in found.message


def test_validate_fails_when_the_default_scorer_cannot_split_the_part(tmp_path):
    folder = copied(QRS, tmp_path)
    with (folder / "public/data.py").open("a") as builders:
        builders.write('    build.save("all_labels", np.arange(160))\n')
    found = tools(folder)
    assert found.status == "failed" and "all_labels cannot be split by record" in found.message


def test_the_scorer_estimates_the_final_score_only_where_the_task_says_how(tmp_path):
    folder = copied(ROOT / "examples/task_repo/tasks/denoising", tmp_path)
    python = workspace(load("denoising", folder.parents[1]), tmp_path / "plain")
    assert "final" not in python("score.py", "--help").stdout
    replace_in(
        folder / "public/evaluator.py", 'trial.protocol["noise_mv"]', 'cohort.options.get("level", 0.15)'
    )
    replace_in(
        folder / "task.yaml", "workspace: smoke_noise", "workspace: smoke_noise, like_final: {level: 1.5}"
    )
    python = workspace(load("denoising", folder.parents[1]), tmp_path / "work")
    said = python(
        "score.py", write_model(tmp_path / "m", "fit = len\npredict = lambda _, x: x"), "--folds", 2
    ).stdout
    final = float(said.partition("Estimated final score: ")[2].split()[0])
    assert final == pytest.approx(10 * float(said.split()[-1]), rel=0.01)


def test_saved_weights_bring_a_warning_and_can_be_tested_on_patients_that_they_never_saw(new_task, tmp_path):
    python = workspace(new_task, tmp_path / "work")
    (tmp_path / "work/solution/weights.npz").write_bytes(b"")
    assert "name those with --hold-out" in python("score.py", "--folds", 2).stderr
    done = python("score.py", "--hold-out", "a2, a5")
    assert "over 2 patients" in done.stdout and "warning" not in done.stderr
    assert {name.partition(".")[0] for name in np.load(tmp_path / "work/out_of_fold.npz")} == {"a2", "a5"}
    assert python("score.py", "--hold-out", "a9").returncode == 2
