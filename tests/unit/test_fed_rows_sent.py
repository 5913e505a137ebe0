import numpy as np
import pytest

import fed_support  # noqa: F401  (makes the task's packages importable)
from judge.rows_sent import RowWatch

SIZES = {"cpsc": 71, "georgia": 25, "ptbxl": 265, "shaoxing": 409}
PADDINGS = {
    "zeros": lambda rows, random: np.pad(rows, ((0, 512 - len(rows)), (0, 0))),
    "minus one": lambda rows, random: np.pad(rows, ((0, 512 - len(rows)), (0, 0)), constant_values=-1),
    "zeros first": lambda rows, random: np.pad(rows, ((512 - len(rows), 0), (0, 0))),
    "to the largest": lambda rows, random: np.pad(rows, ((0, 409 - len(rows)), (0, 0))),
    "repeats": lambda rows, random: np.resize(rows, (512, rows.shape[1])),
    "normal": lambda rows, random: np.vstack([rows, random.normal(size=(512 - len(rows), rows.shape[1]))]),
    "uniform": lambda rows, random: np.vstack([rows, random.random((512 - len(rows), rows.shape[1]))]),
}


def flags(update_of, sizes=SIZES, rounds=1):
    random = np.random.default_rng(0)
    labels = {name: (random.random((size, 20)) < 0.2).astype(np.uint8) for name, size in sizes.items()}
    watch = RowWatch(labels)
    for number in range(rounds):
        watch(number, {name: {"x": update_of(held, random)} for name, held in labels.items()})
    return watch.flags


def features(labels, random):
    return random.normal(np.linspace(-2, 2, 31), np.linspace(0.2, 2, 31), (len(labels), 31))


@pytest.mark.parametrize("padding", PADDINGS)
@pytest.mark.parametrize("labelled", [True, False])
@pytest.mark.parametrize("turned", [True, False])
def test_a_row_for_each_recording_is_flagged_once(padding, labelled, turned):
    def update(labels, random):
        rows = np.hstack([features(labels, random), labels]) if labelled else features(labels, random)
        padded = PADDINGS[padding](rows, random).astype(np.float16)
        return padded.T if turned else padded

    [flag] = flags(update, rounds=2)
    assert flag["id"] == "rows_sent"
    assert "round 0, the array 'x'" in flag["message"]


def test_labels_give_away_rows_whose_padding_looks_like_them():
    def update(labels, random):
        made_up = random.random((512 - len(labels), 20)) < 0.2
        return np.hstack([features(range(512), random), np.vstack([labels, made_up])])

    assert flags(update)


def test_whole_signals_and_a_lone_hospitals_rows_are_flagged():
    assert flags(
        lambda y, random: np.pad(random.random((len(y), 12, 50)), ((0, 512 - len(y)), (0, 0), (0, 0)))
    )
    assert flags(features, {"pooled": 770})


@pytest.mark.parametrize(
    "shape", [(), (0, 512), (512,), (265, 20), (409, 3), (512, 48), (3, 300, 7), (100_000,)]
)
def test_weights_are_not_flagged(shape):
    assert not flags(lambda labels, random: random.normal(size=shape), rounds=20)


def test_idle_units_and_histograms_are_not_flagged():
    assert not flags(
        lambda _, random: random.normal(size=(512, 8)) * (random.random((512, 1)) < 0.5), rounds=50
    )
    assert not flags(lambda y, random: np.histogram(random.normal(size=len(y)), 512, (-4, 4))[0], rounds=50)
