import re

import numpy as np
import pytest

from fed_support import PROTOCOL, judge_plain
from public.labels import label_names
from support import FED, cli, judged

POSITIVES = {"STACH": 4, "SBRAD": 25, "SARRH": 10, "PAC": 7, "AFIB": 15, "AFLT": 3, "PVC": 7}
POSITIVES |= {"1AVB": 10, "3AVB": 5, "LBBB": 24, "RBBB": 33}


def test_ludb_has_its_positives_and_obeys_einthovens_law(mirror, cache):
    assert cli("data", FED, "--cohort", "final").returncode == 0
    [labels], [signals] = (
        [np.load(path) for path in cache.glob(f"{FED}/new_hospital-*/new_hospital.{kind}.npy")]
        for kind in ("labels", "signals")
    )
    assert signals.shape == (200, 12, 5000)
    assert {name: n for name, n in zip(label_names(PROTOCOL), labels.sum(0), strict=True) if n} == POSITIVES
    one, two, three = signals[:, :3].astype(float).transpose(1, 0, 2)
    assert ((one + three - two).std(1) / two.std(1)).max() < 0.05
    assert 0.5 < np.median(np.ptp(two, axis=1)) < 2  # millivolts


def test_only_rhythm_and_conduction_count_at_the_new_hospital_which_no_hospital_sees(mirror, tmp_path):
    everything = """
    def predict(shared, signals): return np.ones((len(signals), 20))
    def predict_local(site, shared, signals):
        print("local", len(signals))
        return predict(shared, signals)
    """
    result = judge_plain(tmp_path, everything, cohort="final")
    metrics, positives = result["metrics"], sum(POSITIVES.values())
    assert metrics["groups"] == pytest.approx(
        {
            "known_hospitals": metrics["global"]["mi_f1"],
            "new_hospital": 200 * positives / (positives + 200 * 11),
        },
        abs=1e-3,
    )
    assert result["score"] == pytest.approx(np.mean(list(metrics["groups"].values())), abs=1e-3)
    assert sum(map(int, re.findall(r"local (\d+)", result["log"]))) == 256
    assert metrics["subjects"] < 256 + 200  # some of PTB-XL's patients have two recordings


def test_the_reference_leads_on_final(mirror):
    starter, reference = (judged(name, task=FED, cohort="final") for name in ("starter", "reference"))
    groups = starter["metrics"]["groups"]
    assert groups == pytest.approx({"known_hospitals": 59.6, "new_hospital": 34.3}, abs=0.05)
    assert reference["score"] == pytest.approx(67.1, abs=0.5)
    assert reference["metrics"]["groups"]["new_hospital"] > groups["new_hospital"] + 15
    assert starter["metrics"]["flags"] == reference["metrics"]["flags"] == []


@pytest.mark.thorough
def test_reading_recorders_fails_at_the_new_hospital(mirror):
    metrics = judged("recorder", task=FED, cohort="final")["metrics"]
    assert metrics["groups"] == pytest.approx({"known_hospitals": 82.8, "new_hospital": 28.9}, abs=2)
    assert metrics["flags"] == []
