import numpy as np
import pytest

from ecg_edgebench.task.bundles import package
from fed_support import PROTOCOL, TASK
from public import metrics


def test_long_tail_over_five_positives_leaves_out_rarer_labels():
    labels, scores = np.zeros((10, 20), np.uint8), np.zeros((10, 20))
    labels[:, 0], labels[:5, 1], labels[:4, 2] = 1, 1, 1
    scores[:, 0], scores[:3, 1] = 1, 1  # F1 of 100, 75 and 0
    report = metrics.describe(labels, scores, labels.sum(0), PROTOCOL)
    assert (report["top_k_drop"]["1"], report["top_k_drop_min5"]["1"]) == (100, 25)
    assert report["f1_std_min5"] == pytest.approx(12.5)


def test_the_new_hospitals_map_covers_just_the_labels_that_count_there():
    assert list(TASK.parts["new_hospital"].options["labels"]) == PROTOCOL["rhythm_and_conduction"]
    assert metrics.at_new_hospital(PROTOCOL).sum() == 11


@pytest.mark.parametrize("cohort", ["official", "smoke", "full"])
def test_no_image_names_the_new_hospital(cohort):
    images, pin = package(TASK, cohort), TASK.parts["new_hospital"].pin
    text = "\n".join([*images.work.files.values(), *images.judge.files.values()]).lower()
    assert "new hospital" in text
    for secret in ("ludb", "lobachevsky", "hemiblock", pin.sha256):
        assert secret not in text


def test_every_pilot_cohort_says_that_it_is_one():
    pilots = [cohort for cohort in TASK.cohorts.values() if cohort.parts["train"].name == "train"]
    assert len(pilots) == 11
    assert all("A pilot" in cohort.note for cohort in pilots)
