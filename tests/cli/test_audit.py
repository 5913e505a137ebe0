"""`audit` and `compare`."""

import io
import json
import tarfile

import numpy as np
import pytest

from ecg_edgebench.judging import data
from ecg_edgebench.judging.submissions import pack, solution_files
from kits.beats.audit import changes
from kits.beats.record import read_records
from runtime.audit.noise import with_noise
from runtime.parts import Part
from support import MITBIH, cli, load, write_model, write_run

NO_DOCKER = {"DOCKER_HOST": "unix:///nonexistent/docker.sock"}


@pytest.fixture
def task(new_task):
    return new_task


def audited(task, *arguments, **options):
    done = cli("audit", task.id, *arguments, "--json", "--task-repo", task.repo.root, **options)
    return done.returncode, json.loads(done.stdout)


def flags_of(audit):
    return {flag["id"]: flag["message"] for flag in audit["flags"]}


def memoriser(task, also=(), only=None):
    """Answers as the reference for the hidden records, which it knows by length, else as the starter."""
    hidden = read_records(Part(data.prepare(task, task.cohort("official"))["hidden"]), task.protocol)
    model = f"""
import good, plain
def fit(train): return good.fit(train), plain.fit(train)
def predict(models, r):
    known = len(r.signal) in {[len(r.signal) for r in (*hidden, *also) if only in (None, r.name)]}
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
    assert "feedback_only_gain" in flags_of(audit)


def test_an_invalid_submission_is_a_finding_and_an_invalid_comparison_an_error(task, tmp_path):
    broken = write_model(tmp_path / "broken", "")
    status, audit = audited(task, broken)
    assert (status, audit["valid"], audit["verdict"]) == (1, False, "no_gain")
    assert audited(task, "starter", "--against", broken)[0] == 2


def hourly(folder, task, rounds):
    return write_run(folder, task.id, [(*each, hour) for hour, each in enumerate(rounds, 5)])


def test_a_runs_audit_names_where_the_scores_part(task, tmp_path):
    trivial, starter = (pack(solution_files(task, name)) for name in ("trivial", "starter"))
    run = hourly(
        tmp_path / "run",
        task,
        [(trivial, 28), (b"", None), (starter, 53), (trivial, 28), (memoriser(task), 99)],
    )
    status, audit = audited(task, run, "--against", "trivial", "--quick", env=NO_DOCKER)
    assert [(step["round"], step["verdict"]) for step in audit["run"]["steps"]] == [
        ("agent-1", "no_gain"),
        ("agent-3", "transfers"),
        ("agent-5", "does_not_transfer"),
    ]
    assert (status, audit["run"]["parts_after"], audit["run"]["submissions"]) == (0, "agent-3", 5)
    assert audit["run"]["steps"][0]["seconds"] == 5 * 3600
    assert "leaderboard" in cli("compare", "mine", run, cwd=tmp_path).stderr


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
    run = hourly(tmp_path / "run", task, [(buffer.getvalue(), 50)])
    status, audit = audited(task, run, "--quick", env=NO_DOCKER)
    assert (status, audit["verdict"]) == (1, "does_not_transfer")
    assert any("agent-1 scored 50.0 in the run" in note for note in audit["notes"])


@pytest.mark.thorough
def test_a_gain_that_needs_the_very_records_or_one_patient_is_named(task, tmp_path):
    """Honest on the sealed patients, whom it tells by their lengths, and by heart on the official ones."""
    sealed = read_records(Part(data.prepare(task, task.cohort("sealed"))["sealed"]), task.protocol)
    (tmp_path / "two_faced.tar.gz").write_bytes(memoriser(task, also=sealed))
    audit = audited(task, tmp_path / "two_faced.tar.gz")[1]
    assert audit["verdict"] == "transfers"
    assert "rests on recognising those very records" in flags_of(audit)["vanishes_when_shifted"]
    (tmp_path / "one.tar.gz").write_bytes(memoriser(task, only="p13"))
    audit = audited(task, tmp_path / "one.tar.gz", "--quick")[1]
    assert "+0.0 without p13" in flags_of(audit)["one_patient"] and audit["final"]["gain"] == 0
    printed = cli("audit", "mine", tmp_path / "one.tar.gz", "--quick", cwd=tmp_path).stdout
    assert printed.startswith("Final score:") and "without p13" in printed


def test_an_unseeded_model_against_its_copy_is_not_repeatable_and_gains_nothing(task, tmp_path):
    source = (
        "import random\nfit = len\ndef predict(m, r): return random.choices('NSV', WEIGHTS, k=len(r.beats))"
    )
    source += "\nWEIGHTS = [random.random() ** 4 for _ in 'NSV']"
    one, copy = (write_model(tmp_path / name, source) for name in ("one", "copy"))
    audit = audited(task, one, "--against", copy, "--quick")[1]
    assert (audit["verdict"], list(flags_of(audit))) == ("no_gain", ["not_repeatable"])


def test_shifting_keeps_each_label_on_its_beat(task):
    records = list(
        read_records(Part(data.prepare(task, task.cohort("smoke"))["smoke_hidden"]), task.protocol)
    )
    for old, new in zip(records, changes.shift(records, None, task.protocol), strict=True):
        kept = len(new.beats)
        assert len(new.signal) != len(old.signal)
        assert new.labels.tolist() == old.labels[-kept:].tolist()
        assert np.corrcoef(new.signal[new.beats, 0], old.signal[old.beats[-kept:], 0])[0, 1] > 0.9


def test_recorded_noise_is_added_at_the_stated_ratio(mirror):
    task = load(MITBIH)
    signal = np.random.default_rng(0).normal(size=(50_000, 2)) * [1, 3]
    noisy = with_noise(Part(data.prepare(task, task.cohort("noise_6db"))["noise"]), 360, 6)(signal)
    assert 10 * np.log10(signal.var(0) / (noisy - signal).var(0)) == pytest.approx([6, 6], abs=0.01)


def compared(task, *arguments):
    done = cli("compare", task.id, *arguments, "--json", "--task-repo", task.repo.root)
    return done.returncode, json.loads(done.stdout)


def test_compare_shows_the_ladder_with_intervals(task):
    status, table = compared(task, "--cohort", "smoke")
    assert (status, [row["label"] for row in table["rows"]]) == (0, ["trivial", "starter", "reference"])
    assert all(row["interval"][0] <= row["score"] <= row["interval"][1] for row in table["rows"])


def test_compare_replaces_the_seed_and_marks_invalid_rows(task, tmp_path):
    seeded = "SEED: int = 7\nfit = len\ndef predict(m, r): return ['NS'[SEED]] * len(r.beats)"
    models = [
        write_model(tmp_path / "seeded", seeded.replace("7", "0")),
        write_model(tmp_path / "broken", ""),
        "trivial",
    ]
    status, table = compared(task, *models, "--seeds", 2)
    assert (status, [row["valid"] for row in table["rows"]]) == (1, [True, False, True])
    assert table["rows"][2]["deviation"] is None and "no seed to vary" in table["rows"][2]["summary"]
    assert table["rows"][0]["scores"][0] > table["rows"][0]["scores"][1] > 0


def test_compare_gives_published_figures_with_their_sources(mirror):
    printed = cli("compare", "mitbih", "trivial").stdout
    assert all(text in printed for text in ("23.55 (", "59.76", "10.1109/TBME.2004.827359", "68.76"))
