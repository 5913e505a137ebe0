"""A run on Fed-ECG's `full`, from a synthetic mirror of the four publishers and the real new hospital."""

import json
import shutil

from ecg_edgebench.judging import data
from ecg_edgebench.judging.runners import Here
from ecg_edgebench.judging.submissions import pack, require_solution
from ecg_edgebench.task.bundles import package
from fed_mirror import write_mirror
from support import FED, cli, copy_task, judged, load, write_run


def patients(folder):
    sites = json.loads((folder / "manifest.json").read_text())["info"]["sites"]
    return [(site, subject) for site, held in sites.items() for subject in held["subjects"]]


def test_a_run_on_full_is_ranked_and_audited_at_that_size_on_other_patients(mirror, tmp_path, monkeypatch):
    write_mirror(tmp_path / "mirror", 200)
    (tmp_path / "mirror/ludb").symlink_to(mirror / "ludb")
    monkeypatch.setenv("ECG_EDGEBENCH_MIRROR", str(tmp_path / "mirror"))  # which lacks the pilot
    monkeypatch.setenv("ECG_EDGEBENCH_CACHE", str(tmp_path / "cache"))
    folder = copy_task(tmp_path, FED)
    shutil.copy(folder / "starter/model.py", folder / "reference")  # the real one is slow
    task = load(FED, tmp_path / "task_repo")
    given, starter = package(task, "full").cohort, require_solution(task, "starter")
    run = write_run(tmp_path / "logs/a", FED, [(pack(starter.files), 50, 1)])
    (run / FED / "submissions/agent-1/test_output.txt").write_text(Here("sforge1").run(task, given, starter))

    done = cli("leaderboard", "logs", "--no-docker", "--json", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    board = json.loads(done.stdout)["tasks"][FED]
    [row] = board["runs"]
    final = judged("starter", task=FED, cohort=board["cohort"], cwd=tmp_path)
    assert (board["cohort"], row["flags"], row["final"]) == ("full_final", [], final["score"])
    assert set(row["groups"]) == {"known_hospitals", "new_hospital"} and "untried" in board["note"]
    assert sum(final["metrics"]["training_recordings"].values()) == 160
    audit = json.loads(cli("audit", FED, run, "--no-docker", "--json", cwd=tmp_path).stdout)
    assert (audit["final"]["cohort"], audit["final"]["submission"]) == ("full_final", row["final"])

    seen = [patient for folder in data.prepare(task, given).values() for patient in patients(folder)]
    sealed = patients(data.prepare(task, task.final_for(given))["full_sealed"])
    assert len(sealed) >= 15 and set(sealed).isdisjoint(seen)
    assert len(patients(data.prepare(task, task.cohort("full"))["full_hidden"])) == 40
