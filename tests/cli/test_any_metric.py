"""A task whose score is not F1, through every command."""

import json
import tomllib

import pytest
import yaml
from sforge.harness.benchmark import load_benchmark
from sforge.harness.grading import grade_output
from sforge.harness.score_rescale import rescale_score
from sforge.harness.selection import select_best
from sforge.harness.task_spec import make_task_spec

import upgrading
from ecg_edgebench.judging.runners import Here
from ecg_edgebench.judging.submissions import Submission, pack
from support import cli, judged, load, write_model, write_run

EVALUATOR = """
import numpy as np
from runtime.scores.evidence import Answers, Outcome
from runtime.running.wire import Message

def worst_error(true, predicted):
    return np.abs(true - predicted).max()

def evaluate(trial, cohort):
    rates = cohort.part("hidden").load("rates")
    answer = trial.start().call(Message("predict", arrays={"rates": rates}), 8 * rates.size).arrays["fast"]
    subjects = np.repeat(list(cohort.subjects("hidden")), rates.shape[1])
    true = rates > 100 if trial.protocol["binary"] else rates
    return Outcome(evidence=Answers(true.ravel(), answer.ravel(), subjects))
"""
MAE = {"metric": "mae", "unit": "bpm", "least_gain": 0.5, "worst": 50}


def make_task(folder, score):
    task = upgrading.own_parts(folder / "task_repo/tasks")
    spec = yaml.safe_load((task / "task.yaml").read_text())
    for part in spec["parts"].values():
        part.pop("sources", None)
    spec |= {"score": score, "protocol": {"binary": score["metric"] == "auroc"}}
    (task / "task.yaml").write_text(yaml.safe_dump(spec))
    (task / "judge/evaluator.py").write_text(EVALUATOR)
    adapter = task / "public/adapter.py"
    adapter.write_text(adapter.read_text().replace(", bool)", ", float)"))
    (task / "starter/model.py").write_text("def predict(rates): return rates + 5")
    (task / "solutions/trivial.py").write_text("def predict(rates): return 0 * rates + 95")
    return load("own_parts", folder / "task_repo")


def output(folder, *arguments):
    return json.loads(cli(*arguments, "--json", cwd=folder).stdout)


def test_sforge_selects_the_lower_error_and_never_a_crash(tmp_path):
    task = make_task(tmp_path, MAE)
    cli("generate", cwd=tmp_path)
    assert output(tmp_path, "validate")["counts"] == {"passed": 15, "failed": 0, "not_run": 2}
    spec = make_task_spec(tmp_path / "sforge/own_parts.json", load_benchmark(tmp_path / "sforge"))
    history = []
    for name, answer in {
        "crash": "1 / 0",
        "far": "rates + 900",
        "near": "rates - 2",
        "middle": "rates + 9",
    }.items():
        model = Submission(name, {"model.py": f"def predict(rates): return {answer}".encode()})
        report = grade_output(spec, Here("sforge1").run(task, task.cohort("official"), model), name)
        history.append(report.to_dict() | {"round": name})
    for policy in (spec.judge.selection, "score_first"):
        chosen = [
            select_best(history[:n], spec.judge.score_direction, policy)["best_round"] for n in (2, 3, 4)
        ]
        assert chosen == ["far", "near", "near"]
    assert select_best(history[:1], spec.judge.score_direction, spec.judge.selection)["best_round"] == ""
    assert [rescale_score(spec.judge.rescale, entry["score"]) for entry in history] == [0, 0, 96, 82]
    cli("export", "sforge2", "own", "--out", "out", cwd=tmp_path)
    exported = tomllib.loads((tmp_path / "out/tasks/own_parts/task.toml").read_text())["score"]
    assert exported == {"direction": "minimize", "rescale": {"kind": "linear", "lower": 50, "upper": 0}}


def test_a_lower_error_is_a_gain_in_audit_compare_leaderboard_and_report(tmp_path):
    make_task(tmp_path, MAE)
    near, crash = "def predict(rates): return rates - 2", write_model(tmp_path / "crash", "1 / 0")
    audit = output(tmp_path, "audit", "own", write_model(tmp_path / "near", near), "--quick")
    assert (audit["verdict"], audit["final"]["submission"], audit["final"]["gain"]) == ("transfers", 2, 3)
    assert output(tmp_path, "audit", "own", crash, "--quick")["score"]["gain"] < 0
    table = output(tmp_path, "compare", "own", "starter", crash)
    assert table["rows"][0]["score"] == 5 < table["rows"][1]["score"]
    models = {"near": near, "far": near.replace("2", "20")}
    for name, source in models.items():
        write_run(
            tmp_path / "logs" / name, "own_parts", [(pack({"model.py": source.encode()}), 2, 1)], model=name
        )
    board = output(tmp_path, "leaderboard", "logs", "--no-docker")["tasks"]["own_parts"]
    assert [(row["model"], row["final"], row["rank"]) for row in board["models"]] == [
        ("near", 2, 1),
        ("far", 20, 1),  # with one run each, no gap is told from chance
    ]
    (tmp_path / "table.json").write_text(json.dumps(table))
    cli("report", "table.json", "--out", "page.html", cwd=tmp_path)
    assert "mae, in bpm. Lower is better" in (tmp_path / "page.html").read_text()


@pytest.mark.thorough
def test_two_models_of_equal_auroc_differ_by_nothing(tmp_path):
    make_task(tmp_path, {"metric": "auroc"})
    model = write_model(tmp_path / "m", "def predict(rates): return rates / 999")
    audit = output(tmp_path, "audit", "own", model, "--quick")
    assert (audit["verdict"], audit["score"]["submission"], audit["sealed"]["interval"]) == (
        "no_gain",
        100,
        [0, 0],
    )


def test_a_task_brings_its_own_metric(tmp_path):
    make_task(tmp_path, {"metric": "judge.evaluator:worst_error", "direction": "minimize", "worst": 90})
    result = judged("trivial", task="own", cwd=tmp_path)
    assert result["metrics"]["interval"][0] <= result["score"] == pytest.approx(45, abs=1)


def test_an_evaluator_that_states_a_score_gets_none_and_is_told_the_fix(new_task, tmp_path):
    with (new_task.folder / "judge/evaluator.py").open("a") as evaluator:
        evaluator.write("def evaluate(*_): return Outcome(15.13)")
    done = cli("judge", "mine", "starter", "--cohort", "smoke", cwd=tmp_path)
    assert done.returncode == 2 and "Give its `Outcome` `Counts`, `Answers` or `Totals`" in done.stderr


def test_sforge_rescales_a_log_scale_as_the_task_does(tmp_path):
    task = make_task(tmp_path, MAE | {"log": True, "best": 0.5})
    cli("generate", cwd=tmp_path)
    spec = make_task_spec(tmp_path / "sforge/own_parts.json", load_benchmark(tmp_path / "sforge"))
    for score, rescaled in ((5, 50), (0.1, 100), (task.scale.invalid_score, 0)):
        assert [rescale_score(spec.judge.rescale, score), task.scale.rescaled(score)] == pytest.approx(
            [rescaled] * 2
        )
