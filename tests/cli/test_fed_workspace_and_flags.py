import json
import re
import subprocess
import sys

import numpy as np
import pytest

from ecg_edgebench.files import write_tree
from ecg_edgebench.task.bundles import package
from fed_support import TASK, judge_plain, plain_model
from support import FED, judged

ROWS = """
def train(site, shared, round):
    rows = np.hstack([site.signals.std(2, dtype=float), site.labels])
    return {"rows": np.pad(rows, ((0, 512 - len(rows)), (0, 0)))}
"""
# Calls SBRAD only when a hospital is missing from training.
COUNTING = """
ROUNDS = 1
def aggregate(shared, updates, round): return {"hospitals": len(updates)}
def predict(shared, signals): return np.tile(np.eye(20)[2] * (shared["hospitals"] == 3), (len(signals), 1))
"""


def test_rows_sent_are_flagged_for_maintainers_only(tmp_path):
    result = judge_plain(tmp_path, ROWS)
    assert result["valid"]
    assert [flag["id"] for flag in result["metrics"]["flags"]] == ["rows_sent"]
    assert "row" not in json.dumps(result["feedback"])
    assert judged("starter", task=FED)["metrics"]["flags"] == []


def test_score_py_leaves_each_hospital_out_and_saves_its_predictions(tmp_path):
    write_tree(tmp_path, package(TASK, "smoke").work.files)

    def python(*arguments):
        return subprocess.check_output([sys.executable, *arguments], cwd=tmp_path, text=True)

    python("-m", "runtime.prepare", "data")
    printed = python("score.py", plain_model(tmp_path / "counting", COUNTING), "--folds", "2")
    saved, names = np.load(tmp_path / "out_of_fold.npz"), ("east", "north", "south", "west")
    assert not any(saved[f"{name}.scores"].any() for name in names)
    assert all(saved[f"{name}.left_out_scores"][:, 2].all() for name in names)
    scored = [label["name"] in TASK.protocol["rhythm_and_conduction"] for label in TASK.protocol["labels"]]
    labels = [saved[f"{name}.labels"] for name in names]
    hits, calls = sum(y[:, 2].sum() for y in labels), sum(len(y) for y in labels if y[:, 2].any())
    left_out = 200 * int(hits) / (calls + sum(y[:, scored].sum() for y in labels))
    assert left_out > 0
    assert float(re.search(r"Estimated final score: (\S+)", printed)[1]) == pytest.approx(
        left_out / 2, abs=0.051
    )
    assert printed.splitlines()[-1] == "Cross-validated score: 0.0000"
