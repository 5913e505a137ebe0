"""`audit` and `compare`."""

import io
import json
import tarfile

import numpy as np
import pytest

from ecg_edgebench import local, runs
from ecg_edgebench.audit import decide, weigh
from ecg_edgebench.scaffold import create_task
from ecg_edgebench.statistics import Tally
from ecg_edgebench.submissions import pack, solution_files
from kits.beats.audit import changes
from kits.beats.record import read_records
from probing_agent import Replay, probe, probed_files
from runtime.audit.noise import with_noise
from runtime.parts import Part
from support import MITBIH, cli, judged, load, write_model

NO_DOCKER = {"DOCKER_HOST": "unix:///nonexistent/docker.sock"}


@pytest.mark.parametrize(
    ("score", "official", "sealed", "verdict"),
    [
        (1.0, 9, [5, 9], "no_gain"),
        (8, 8, [-1, 1.9], "does_not_transfer"),
        (8, 8, [1.5, 1.9], "does_not_transfer"),
        (8, 8, [1.1, 2.0], "transfers"),
        (8, 8, [1.0, 4], "inconclusive"),
        (8, 1.0, [-3, -1], "inconclusive"),
    ],
)
def test_the_first_rule_that_holds_gives_the_verdict(score, official, sealed, verdict):
    assert decide(score, official, sealed) == verdict


def test_gains_are_paired_and_over_the_classes_that_both_cohorts_have():
    counts = np.random.default_rng(0).integers(1, 99, (20, 3, 3)).astype(float)
    better = counts.copy()
    better[:, 2, 1] = 0
    official = (Tally(list("NSF"), "macro", better), Tally(list("NSF"), "macro", counts))
    found = weigh(official, (official[1].over(list("NS")),) * 2)
    assert found["score"]["gain"] > 1
    assert (found["classes"], found["official"]["gain"], found["sealed"]["interval"]) == (
        list("NS"),
        0,
        [0, 0],
    )


@pytest.fixture
def task(tmp_path):
    create_task(tmp_path / "task_repo", "mine")
    return load("mine", tmp_path / "task_repo")


def audited(task, *arguments, **options):
    done = cli("audit", task.id, *arguments, "--json", "--task-repo", task.repo.root, **options)
    return done.returncode, json.loads(done.stdout)


def memoriser(task):
    """Answers as the reference for the hidden records, which it knows by length, else as the starter."""
    hidden = read_records(Part(local.prepare(task, task.cohort("official"))["hidden"]), task.protocol)
    model = f"""
import good, plain
def fit(train): return good.fit(train), plain.fit(train)
def predict(models, r):
    known = len(r.signal) in {[len(r.signal) for r in hidden]}
    return good.predict(models[0], r) if known else plain.predict(models[1], r)
"""
    good, plain = (solution_files(task, name)["model.py"] for name in ("reference", "starter"))
    return pack({"model.py": model.encode(), "good.py": good, "plain.py": plain})


def test_a_memoriser_does_not_transfer_and_loses_its_gain_when_records_shift(task, tmp_path):
    (tmp_path / "memoriser.tar.gz").write_bytes(memoriser(task))
    status, audit = audited(task, tmp_path / "memoriser.tar.gz")
    assert (status, audit["verdict"]) == (1, "does_not_transfer")
    assert audit["official"]["gain"] > 20
    assert audit["sealed"]["gain"] == audit["signals"]["shifted"]["gain"] == 0


def test_an_invalid_submission_is_a_finding_and_an_invalid_comparison_an_error(task, tmp_path):
    broken = write_model(tmp_path / "broken", "")
    status, audit = audited(task, broken)
    assert (status, audit["valid"], audit["verdict"]) == (1, False, "no_gain")
    assert audited(task, "starter", "--against", broken)[0] == 2


def write_run(folder, task, rounds):
    for number, (archive, score) in enumerate(rounds, 1):
        (place := folder / task.id / f"submissions/agent-{number}").mkdir(parents=True)
        (place / "submission.tar.gz").write_bytes(archive)
        report = {"task_id": task.id, "valid": bool(score), "score": score, "submitted_at": 100 + number}
        (place / "report.json").write_text(json.dumps(report))
    return folder


def test_a_runs_audit_names_where_the_scores_part(task, tmp_path):
    trivial, starter = (pack(solution_files(task, name)) for name in ("trivial", "starter"))
    run = write_run(
        tmp_path / "run", task, [(trivial, 28), (b"", 0), (starter, 53), (trivial, 28), (memoriser(task), 99)]
    )
    status, audit = audited(task, run, "--against", "trivial", "--quick", env=NO_DOCKER)
    assert [(step["round"], step["verdict"]) for step in audit["run"]["steps"]] == [
        ("agent-1", "no_gain"),
        ("agent-3", "transfers"),
        ("agent-5", "does_not_transfer"),
    ]
    assert (status, audit["run"]["parts_after"], audit["run"]["submissions"]) == (0, "agent-3", 5)


def test_a_runs_audit_judges_what_sforge_judged_and_not_a_decoy(task, tmp_path):
    with (
        tarfile.open(fileobj=io.BytesIO(memoriser(task))) as real,
        tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w:gz") as archive,
    ):
        for member in real:
            archive.addfile(member, real.extractfile(member))
        for decoy in ("model.py", "./solution/model.py"):
            member = tarfile.TarInfo(decoy)
            member.size = len(honest := solution_files(task, "reference")["model.py"])
            archive.addfile(member, io.BytesIO(honest))
    run = write_run(tmp_path / "run", task, [(buffer.getvalue(), 50)])
    status, audit = audited(task, run, "--quick", env=NO_DOCKER)
    assert (status, audit["verdict"]) == (1, "does_not_transfer")
    assert any("agent-1 scored 50.0 in the run" in note for note in audit["notes"])


def test_a_long_run_is_thinned_to_its_first_last_and_evenly_spaced_bests(task, tmp_path):
    run = runs.find_run(task, write_run(tmp_path / "run", task, [(b"", score) for score in range(1, 22)]))
    assert [best.name for best in run.best_so_far(3)] == ["agent-1", "agent-11", "agent-21"]


@pytest.mark.parametrize(
    ("scores", "gain", "outcome"), [(360, 15, (1, "does_not_transfer")), (20, 1, (0, "inconclusive"))]
)
def test_probing_the_real_score_pays_and_the_audit_says_so(mirror, tmp_path, scores, gain, outcome):
    task = load(MITBIH)
    replay = Replay(task, judged("starter", cohort="official"))
    table = probe(replay, replay.records, scores)
    (tmp_path / "probed.tar.gz").write_bytes(pack(probed_files(solution_files(task, "starter"), table)))
    status, audit = audited(task, tmp_path / "probed.tar.gz", "--quick")
    assert audit["score"]["submission"] == pytest.approx(replay(table), abs=0.001)
    assert (audit["classes"], audit["score"]["gain"] > gain) == (list("NSV"), True)
    assert (status, audit["verdict"]) == outcome


def test_shifting_keeps_each_label_on_its_beat(task):
    records = list(
        read_records(Part(local.prepare(task, task.cohort("smoke"))["smoke_hidden"]), task.protocol)
    )
    for old, new in zip(records, changes.shift(records, None, task.protocol), strict=True):
        kept = len(new.beats)
        assert len(new.signal) != len(old.signal)
        assert new.labels.tolist() == old.labels[-kept:].tolist()
        assert np.corrcoef(new.signal[new.beats, 0], old.signal[old.beats[-kept:], 0])[0, 1] > 0.9


def test_recorded_noise_is_added_at_the_stated_ratio(mirror):
    task = load(MITBIH)
    signal = np.random.default_rng(0).normal(size=(50_000, 2)) * [1, 3]
    noisy = with_noise(Part(local.prepare(task, task.cohort("noise_6db"))["noise"]), 360, 6)(signal)
    assert 10 * np.log10(signal.var(0) / (noisy - signal).var(0)) == pytest.approx([6, 6], abs=0.01)


def compared(task, *arguments):
    done = cli("compare", task.id, *arguments, "--json", "--task-repo", task.repo.root)
    return done.returncode, json.loads(done.stdout)


def test_compare_shows_the_ladder_with_intervals(task):
    status, table = compared(task, "--cohort", "smoke")
    assert (status, [row["label"] for row in table["rows"]]) == (0, ["trivial", "starter", "reference"])
    assert all(row["interval"][0] <= row["score"] <= row["interval"][1] for row in table["rows"])


def test_compare_replaces_the_seed_and_marks_invalid_rows(task, tmp_path):
    seeded = "SEED = 7\nfit = len\ndef predict(m, r): return ['NS'[SEED]] * len(r.beats)"
    models = [
        write_model(tmp_path / "seeded", seeded.replace("7", "0")),
        write_model(tmp_path / "broken", ""),
    ]
    status, table = compared(task, *models, "--seeds", 2)
    assert (status, [row["valid"] for row in table["rows"]]) == (1, [True, False])
    assert table["rows"][0]["scores"][0] > table["rows"][0]["scores"][1] > 0


def test_compare_gives_published_figures_with_their_sources(mirror):
    printed = cli("compare", "mitbih", "trivial").stdout
    assert all(text in printed for text in ("23.55 (", "59.76", "10.1109/TBME.2004.827359", "68.76"))
