"""The conditions of `final`, and the paths that a worker may read."""

from types import SimpleNamespace

import numpy as np
import pytest

from kits.beats.conditions import Conditions
from kits.beats.record import Record
from runtime.confinement.closed_paths import around

FS, THIRD = 360, 36_000


@pytest.fixture(scope="module")
def conditions():
    kinds = dict(zip("ab", np.random.default_rng(0).normal(0, [[[1]], [[50]]], (2, 50_000, 2)), strict=True))
    return Conditions(SimpleNamespace(arrays=kinds, load=kinds.get, info={"fs": FS}), FS)


def spikes():
    signal, beats = np.zeros((3 * THIRD, 2), np.float32), np.arange(150, 3 * THIRD, 300)
    signal[beats] = [2, -0.5]
    return Record("r", FS, ("MLII", "V1"), signal, beats, np.full(len(beats), "N"))


@pytest.mark.parametrize("number", range(6))
def test_each_third_is_under_the_condition_that_its_beats_name(conditions, number):
    record = spikes()
    changed, of_beats = conditions.apply(record, number)
    order = of_beats[:: len(of_beats) // 3].tolist()
    assert (
        of_beats.tolist() == np.repeat(order, len(of_beats) // 3).tolist()
        and order.index("clean") == number % 3
    )
    new, old = (dict(zip(order, np.split(each.signal, 3), strict=True)) for each in (changed, record))
    assert np.array_equal(new["clean"], old["clean"]) and changed.leads == ("lead1", "lead2")
    ratio = np.square([2, 0.5]) / 8 / (new["noisy"] - old["noisy"]).var(0)
    assert 10 * np.log10(ratio) == pytest.approx([6, 6], abs=0.15)
    assert new["lead_off"][:, number % 2].std() == pytest.approx(0.01, rel=0.03)
    assert np.array_equal(new["lead_off"][:, 1 - number % 2], old["lead_off"][:, 1 - number % 2])
    assert np.array_equal(conditions.apply(spikes(), number)[0].signal, changed.signal)


def test_a_closed_folder_is_cut_out_of_what_holds_it_even_past_a_link(tmp_path):
    for name in ("lib/site/numpy", "lib/site/closed/inner", "bin"):
        (tmp_path / name).mkdir(parents=True)
    (tmp_path / "lib64").symlink_to("lib")
    found = around([tmp_path], [tmp_path / "lib64/site/closed", tmp_path / "absent"])
    assert sorted(found) == [tmp_path / "bin", tmp_path / "lib/site/numpy"]
