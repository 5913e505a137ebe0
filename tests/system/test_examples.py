"""The example tasks, from their real data to a report."""

import csv
import json
import re
import shutil

import numpy as np
import pytest

from ecg_edgebench.judging import data
from ecg_edgebench.task import bundles
from runtime.parts import Part
from support import FED, MITBIH, ROOT, cli, judged, load, thorough, write_model
from workspaces import workspace

EXAMPLES = ROOT / "examples/task_repo"


@pytest.mark.parametrize(
    ("name", "direction", "shown"),
    [
        ("ptbxl_age", "minimize", "Error by true age"),
        *thorough(
            ("ptbxl_sex", "maximize", "By label"),
            ("qrs_detection", "maximize", "F1 by class"),
            ("denoising", "minimize", "rmse"),
            ("rhythm_episodes", "maximize", "F1 by class"),
        ),
    ],
)
def test_an_example_goes_from_data_to_a_report(mirror, tmp_path, name, direction, shown):
    shutil.copytree(EXAMPLES / "tasks" / name, tmp_path / "task_repo/tasks" / name)

    def run(*arguments):
        done = cli(*arguments, cwd=tmp_path)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    run("data", name)
    (tmp_path / "audit.json").write_text(run("audit", name, "reference", "--quick", "--json"))
    audit = json.loads((tmp_path / "audit.json").read_text())
    for scores in (audit["score"], audit["final"]):
        assert scores["gain"] > 0 and (scores["submission"] < scores["against"]) == (direction == "minimize")
    run("generate")
    assert json.loads((tmp_path / f"sforge/{name}.json").read_text())["judge"]["score_direction"] == direction
    assert json.loads(run("validate", "--json"))["counts"]["passed"] == 15
    (tmp_path / "trivial.json").write_text(run("judge", name, "trivial", "--json"))
    trivial = json.loads((tmp_path / "trivial.json").read_text())["score"]
    assert (audit["score"]["against"] < trivial) == (direction == "minimize")
    run("report", "audit.json", "trivial.json", "--out", "page.html")
    assert all(text in (tmp_path / "page.html").read_text() for text in (shown, "Verdict"))


@pytest.mark.parametrize("name", ["ptbxl_age", "ptbxl_sex"])
def test_no_agent_of_an_example_holds_or_is_told_a_patient_that_fed_ecg_hides(mirror, name):
    with (mirror / "ptb-xl/1.0.1/ptbxl_database.csv").open() as table:
        patient = {row["filename_hr"]: row["patient_id"] for row in csv.DictReader(table)}
    parts, task = load(FED).parts, load(name, EXAMPLES)
    hidden = [
        r["path"] for part in ("hidden", "sealed") for r in parts[part].records if r["source"] == "ptbxl"
    ]
    assert len(hidden) == 176
    assert not {patient[path] for path in hidden} & {patient[r["name"]] for r in task.parts["train"].records}
    work = "".join(bundles.package(task).work.files.values())
    assert [path for path in hidden if path.rpartition("/")[2] in work] == []


def test_the_qrs_example_hands_out_no_patient_that_mitbih_hides():
    public, shipped = load("qrs", EXAMPLES).parts["train"], load(MITBIH)
    allowed = {record["name"] for record in shipped.parts["ds1"].records} - {"201"}  # who is also 202
    assert public.sources == ["mitdb"] and {record["name"] for record in public.records} <= allowed


def test_denoising_is_scored_by_the_pooled_error_and_no_command_or_page_shows_its_gain_as_zero(
    mirror, tmp_path
):
    shutil.copytree(EXAMPLES / "tasks/denoising", tmp_path / "task_repo/tasks/denoising")
    task = load("denoising", tmp_path / "task_repo")
    parts = {name: Part(folder) for name, folder in data.prepare(task, task.cohort("official")).items()}
    signals = [parts["hidden"].load(name).astype(float) for name in parts["hidden"].arrays]
    flat = write_model(tmp_path / "flat", "fit = len\ndef predict(model, noisy): return 0 * noisy + 0.1")
    pooled = np.sqrt(np.mean((np.concatenate(signals) - 0.1) ** 2))
    assert judged(flat, task="denoising", cohort="official", cwd=tmp_path)["score"] == round(pooled, 5)

    def run(*arguments):
        return cli(*arguments, cwd=tmp_path).stdout

    (tmp_path / "audit.json").write_text(
        run("audit", "denoising", "starter", "--against", "trivial", "--json")
    )
    gain = json.loads((tmp_path / "audit.json").read_text())["final"]
    run("report", "audit.json", "--out", "page.html")
    page = re.sub(
        "<style.*?</style>|<svg.*?</svg>|<[^>]*>", " ", (tmp_path / "page.html").read_text(), flags=re.DOTALL
    )
    audit = run("audit", "denoising", "starter", "--against", "trivial")
    assert all(f"{gain['interval'][0]:+.4f}" in text for text in (audit, page)) and gain["interval"][0] > 0
    python = workspace(task, tmp_path / "work")
    others = run("compare", "denoising", "trivial", "starter"), run("judge", "denoising", "starter")
    for text in (audit, page, *others, python("score.py", "--folds", 2).stdout):
        figures = re.sub(r"\d+\.\d+(\.\d+| s\b)", "", text)  # less versions and seconds
        assert re.search(r"0\.\d{4}", figures) and not re.findall(r"\b0\.\d\b|\b0\.0+\b", figures), text
