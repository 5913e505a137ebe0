"""No subject lies on both sides of a split unnoticed, however the parts are made."""

import dataclasses
import json
import random
from types import SimpleNamespace

import pytest

from clinic import Clinic, source
from ecg_edgebench.errors import CannotDo
from ecg_edgebench.judging import data, staging
from ecg_edgebench.task.instructions import render_instructions
from ecg_edgebench.validation import leaks
from ecg_edgebench.validation.context import Failed
from runtime.prepare import prepare
from runtime.settings import Settings
from runtime.subjects import share_of
from support import MITBIH, ROOT, SHIPPED, load

SPELLINGS = ("{}", "{:03}", "{}.0")


@pytest.fixture
def clinic(tmp_path, monkeypatch):
    def here(stage, parts, *options):
        """The real builder, without a process of its own and without the comparison of rhythms."""
        stored = json.loads((stage.code / "task.json").read_text())
        prepare(Settings.from_json(stored), stage.data, list(parts))

    monkeypatch.setattr(staging.Stage, "prepare", here)
    monkeypatch.setattr(data, "refuse_shared_recordings", lambda *given: None)
    return Clinic(tmp_path, monkeypatch)


def subjects_check(*tasks):
    return leaks.subjects(SimpleNamespace(tasks=list(tasks), cohort=lambda task: task.cohort("official")))


def fails(step):
    try:
        step()
    except (CannotDo, Failed) as problem:
        assert "one subject" in str(problem) or "same share" in str(problem), problem
        return True
    return False


def random_split(clinic, seed):
    """Three parts, each by list or by share. Gives whether two of them have a patient in common."""
    chance = random.Random(seed)
    patient_of = {f"r{at}": at // 2 for at in range(24)}
    clinic.publish(*(f"{name},{chance.choice(SPELLINGS).format(who)},50" for name, who in patient_of.items()))
    in_order = sorted(range(12), key=lambda who: share_of(str(who)))
    edges, parts, held = [0, *(share_of(str(who)) for who in in_order[1:]), 1], {}, []
    for name, start in zip(chance.sample(["train", "hidden", "sealed"], 3), (0, 4, 8), strict=True):
        stop = min(12, start + chance.choice([3, 4, 4, 4, 5]))
        held.append(set(in_order[start:stop]))
        # With one of each patient's two records, only the table can tell who is on both sides.
        listed = [f"r{2 * who + (start == 4)}" for who in held[-1]]
        parts[name] = listed if chance.random() < 0.5 else (edges[start], edges[stop])
    clinic.split(**parts)
    return len(set.union(*held)) < sum(map(len, held))


@pytest.mark.parametrize("seed", range(12))
def test_a_subject_on_both_sides_is_refused_when_pinned_and_found_if_the_cohorts_change_later(clinic, seed):
    leaking = random_split(clinic, seed)
    assert fails(lambda: (clinic.pin(), clinic.pin("sealed"))) == leaking
    task = clinic.task
    for name in ("train", "hidden", "sealed"):  # as if each had been pinned under other cohorts
        part, smoke = task.parts[name], task.cohort("smoke")
        role = dataclasses.replace(smoke.role, final=None, sealed=None)
        alone = dataclasses.replace(smoke, parts=smoke.parts | {"extra": part}, role=role)
        data.pin(dataclasses.replace(task, cohorts={"official": alone}), alone)
    assert fails(lambda: subjects_check(clinic.task)) == leaking


@pytest.mark.parametrize("seed", range(12, 18))
def test_parts_without_a_pin_are_compared_whenever_they_are_prepared(clinic, seed):
    leaking, task = random_split(clinic, seed), clinic.task
    spec = {name: vars(task.parts[name]) for name in ("train", "hidden", "sealed")}
    parts = {
        name: {key: keys[key] for key in ("builder", "sources", "options")}
        | ({"records": [record["name"] for record in keys["records"]]} if keys["records"] else {})
        | {"unpinned": "for this test"}
        for name, keys in spec.items()
    }
    clinic.change(parts=parts)
    task = clinic.task
    assert (
        fails(lambda: [data.prepare(task, task.cohort(name)) for name in ("official", "sealed")]) == leaking
    )


@pytest.mark.parametrize("hidden", ["train", "hidden"])
def test_a_part_that_gave_feedback_or_training_cannot_be_the_sealed_one(clinic, hidden):
    clinic.split(train=(0, 0.5), hidden=(0.5, 1))
    clinic.change(cohorts={"sealed": {"public": "train", "hidden": hidden}})
    with pytest.raises(CannotDo, match=f"the part {hidden} is on both sides"):
        clinic.pin()


def test_the_agents_further_part_counts_as_handed_out(clinic):
    clinic.split(train=["r1"], hidden=["r2"], more=["r2"])
    clinic.change(cohorts={"official": {"public": "train", "hidden": "hidden", "workspace": "more"}})
    with pytest.raises(Failed, match="in more and in hidden"):
        subjects_check(clinic.task)


def test_one_task_that_hands_out_whom_another_hides_is_warned_of(clinic, tmp_path, monkeypatch):
    other = Clinic(tmp_path, monkeypatch, "other")
    other.change(sources={"clinic": source("clinic") | {"path": "clinic/2"}})
    clinic.split(train=(0, 0.5), hidden=(0.5, 1))
    other.split(train=(0, 0.4), hidden=(0.6, 1))
    assert "Warning" not in subjects_check(clinic.task, other.task)
    other.split(train=(0, 0.6), hidden=(0.6, 1))
    warning = "Warning: other hands out, in train, patients whom mine hides in hidden"
    assert warning in subjects_check(clinic.task, other.task)
    clinic.split(train=["800"], hidden=["101"])
    clinic.change(sources={"clinic": source("mitdb")})
    assert "patients whom mine hides in hidden, such as that of clinic/101" in subjects_check(
        clinic.task, load(MITBIH)
    )


def test_no_shipped_task_or_example_hands_out_a_patient_whom_a_shipped_task_hides():
    shipped = [load(task_id) for task_id in SHIPPED]
    for folder in sorted(ROOT.glob("examples/task_repo/tasks/*")):
        assert f"{folder.name} hands out" not in subjects_check(
            load(folder.name, folder.parents[1]), *shipped
        )
    assert "Warning" not in subjects_check(*shipped)


def test_the_agent_is_told_if_the_final_cohort_is_larger_or_has_other_limits(clinic):
    def instructions():
        return " ".join(render_instructions(task := clinic.task, task.cohort("official")).split())

    clinic.split(train=(0, 0.2), hidden=(0.2, 0.3), sealed=(0.3, 1))
    assert "about 7.0 times as many records to answer there, within the same limits" in instructions()
    clinic.change(cohorts={"sealed": {"public": "train", "hidden": "sealed", "limits": {"seconds": 120}}})
    assert "The limits there are 2 minutes, 4 GiB" in instructions() and "same limits" not in instructions()
