"""The MIT-BIH task on its real recordings."""

import json

import numpy as np
import pytest
import wfdb

from ecg_edgebench.judging import data
from kits.beats.record import Record, read_records, scored_only
from runtime.parts import Part
from support import MITBIH, ROOT, judged, load

TASK = load(MITBIH)


def prepared(cohort, part):
    return read_records(Part(data.prepare(TASK, TASK.cohort(cohort))[part]), TASK.protocol)


def test_cohort_has_the_protocols_counts(mirror):
    counts = {}
    for part in ("ds1", "ds2"):
        labels = np.concatenate([record.labels for record in prepared("official", part)])
        counts[part] = [int((labels == name).sum()) for name in "NSVFQ"]
        assert counts[part] == [TASK.parts[part].pin.counts["beats"][name] for name in "NSVFQ"]
    assert counts == {"ds1": [45848, 944, 3788, 414, 8], "ds2": [44240, 1837, 3220, 388, 7]}
    assert sum(map(sum, counts.values())) == 100_694


def test_always_normal_scores_23_5507(mirror):
    result = judged("trivial", cohort="official")
    assert result["score"] == 23.5507
    assert [row[0] for row in result["metrics"]["confusion"]] == [44240, 1837, 3220, 388, 7]


def test_starter_leaves_room_and_equals_the_recorded_baseline(mirror):
    score = judged("starter", cohort="official")["score"]
    assert 35 < score < 45
    recorded = json.loads((ROOT / "baseline_report.json").read_text())["tasks"][MITBIH]
    assert score == pytest.approx(recorded["score"], abs=0.05)


def test_the_reference_has_its_documented_final_score(mirror):
    assert judged("reference", cohort="final")["score"] == pytest.approx(79.4, abs=0.5)


def test_signals_equal_wfdbs_with_mlii_first(mirror):
    record = next(record for record in prepared("official", "ds1") if record.name == "114")
    stored = wfdb.rdrecord(str(mirror / "mitdb/1.0.0/114"))
    assert (stored.sig_name, record.leads) == (["V5", "MLII"], ("MLII", "V5"))
    assert np.array_equal(record.signal, stored.p_signal[:, ::-1].astype(np.float32))


def test_sealed_records_are_resampled_with_their_beats(mirror):
    record, stored = next(prepared("sealed", "svdb")), wfdb.rdrecord(str(mirror / "svdb/1.0.0/800"))
    assert (record.fs, record.signal.shape, record.signal.dtype) == (360, (648_000, 2), np.float32)
    original = stored.p_signal[np.rint(record.beats * 128 / 360).astype(int), 0]
    assert np.median(np.abs(record.signal[record.beats, 0] - original)) < 0.05


def test_pins_equal_the_publishers_checksum_lists(mirror):
    pinned = {
        name: f.sha256 for part in TASK.parts.values() if part.pin for name, f in part.pin.files.items()
    }
    listed = {
        f"{source.path}/{line.split()[1]}": line.split()[0]
        for source in TASK.sources.values()
        for line in (mirror / source.path / "SHA256SUMS.txt").read_text().splitlines()
    }
    assert len(pinned) == 3 * (44 + 78) + 2 * 3
    assert pinned.items() <= listed.items()


def test_a_beat_is_scored_when_its_window_just_fits():
    record = Record("r", 360, ("a",), np.zeros((1000, 1)), np.array([89, 90, 838, 839]), None)
    assert scored_only(record, TASK.protocol).beats.tolist() == [90, 838]
