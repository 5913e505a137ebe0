"""The pieces of the kit `recordings` that need no worker."""

import math
from types import SimpleNamespace

import numpy as np
import pytest

from image_settings import settings_with
from kits.recordings import adapter, data
from kits.recordings.figures import describe
from kits.recordings.judge.scoring import _order
from kits.recordings.recording import Recording, Recordings
from kits.recordings.target_cells import TargetCells
from kits.recordings.targets import Targets
from runtime.faults import BadAnswer, Fault
from runtime.parts import Part
from runtime.preparing.build import Build
from runtime.running.wire import Message
from runtime.task_json import PartSettings

AGE = {"kind": "regression", "targets": ["Age"]}
SEX = {"kind": "binary", "targets": ["sex"], "values": {"F": 1, "M": 0}}
LABELS = {"kind": "multi_label", "targets": ["af", "lbbb"]}


def read(protocol, cells, place="here"):
    return TargetCells(Targets.of(protocol), {place: cells}).read(place)


def recordings(count):
    random = np.random.default_rng(0)
    layouts = [(500, ("I", "II")), (128.5, ("V1",))] * count
    return [
        Recording(f"r{at}", fs, leads, random.random((300 + at, len(leads)), np.float32), float(at))
        for at, (fs, leads) in enumerate(layouts[:count])
    ]


def stored(folder, some):
    folder.mkdir()
    build = Build(settings_with({"part": PartSettings("part", "")}, protocol=AGE), "part", folder, folder)
    data.store(build, ((each, each.name) for each in some))
    build.finish()
    return Part(folder)


@pytest.mark.parametrize(
    ("protocol", "cell", "value"),
    [(AGE, "56.0", 56), (AGE, "56,5", 56.5), (AGE, "\u22121e2", -100), (SEX, "f", 1), (SEX, "FALSE", 0)],
)
def test_a_cell_gives_its_value(protocol, cell, value):
    assert read(protocol, {"age": cell, "sex": cell}) == [value]


@pytest.mark.parametrize(
    ("protocol", "cell"),
    [(AGE, "1,234"), (AGE, ">89"), (AGE, "1e999"), (AGE, "1_0"), (AGE, "yes"), (SEX, "2")],
)
def test_an_unclear_cell_is_refused_with_its_place(protocol, cell):
    with pytest.raises(Fault, match=r"line 3: \w+ is"):
        read(protocol, {"age": cell, "sex": cell}, "line 3")


def test_an_unknown_target_is_no_number():
    assert all(math.isnan(read(AGE, {"age": cell})[0]) for cell in ("", "NaN", "n/a"))


@pytest.mark.parametrize("protocol", [{}, AGE | {"targets": "age"}, LABELS | {"targets": ["af"]}])
def test_a_wrong_protocol_names_its_key(protocol):
    with pytest.raises(Fault, match=r"task\.yaml: protocol\."):
        Targets.of(protocol)


def test_recordings_come_back_from_their_blocks_and_no_array_is_one_target(tmp_path, monkeypatch):
    monkeypatch.setattr(data, "BLOCK_BYTES", 6000)
    given = recordings(11)
    part = stored(tmp_path / "part", given)
    assert sorted(part.arrays) == ["places", "signals.0", "signals.1", "signals.2", "targets"]
    for back, each in zip(Recordings(part), given, strict=True):
        assert (back.name, back.fs, back.leads, back.target) == (each.name, each.fs, each.leads, each.target)
        assert np.array_equal(back.signal, each.signal)
    assert [(each.fs, len(each.signal)) for each in Recordings(part, 257)][:2] == [(257, 155), (257, 602)]


def test_the_hidden_order_follows_neither_the_table_nor_the_names(tmp_path):
    given = recordings(30)
    renamed = [Recording(f"x{at}", r.fs, r.leads, r.signal, r.target) for at, r in enumerate(given[::-1])]
    one, other = (Recordings(stored(tmp_path / n, some)) for n, some in (("a", given), ("b", renamed)))
    served = one.targets[_order(one)].tolist()
    assert served == other.targets[_order(other)].tolist() != sorted(served)


def _message(kind, recording):
    arrays = {"signal": recording.signal}
    if recording.target is not None:
        arrays["target"] = np.array(recording.target, float).reshape(-1)
    return Message(kind, {"name": recording.name, "fs": recording.fs, "leads": recording.leads}, arrays)


def answering(answer, protocol):
    model = SimpleNamespace(fit=len, predict=lambda model, recording: answer)
    return adapter.Adapter(model, protocol, {}).predict(_message("predict", recordings(1)[0].hidden("h")))


@pytest.mark.parametrize("answer", [1, True, np.float32(1), [1.0], np.array(1)])
def test_any_kind_of_number_is_an_answer(answer):
    assert answering(answer, AGE).arrays["answer"].tolist() == [1]


@pytest.mark.parametrize(
    ("answer", "protocol"),
    [(each, AGE) for each in (None, "1", math.nan, math.inf, [1, 2], [], 1j, [[1], 2])]
    + [(each, LABELS) for each in (1, [1], [[1, 0]], [1, math.nan])],
)
def test_anything_else_is_a_bad_answer(answer, protocol):
    with pytest.raises(BadAnswer, match="predict"):
        answering(answer, protocol)


def test_training_signals_that_were_moved_to_a_file_are_the_same_and_writable(monkeypatch):
    monkeypatch.setattr(adapter, "HELD_BYTES", 5000)
    got, given = [], recordings(8)
    worker = adapter.Adapter(SimpleNamespace(fit=got.extend, predict=len), AGE, {})
    for each in given:
        worker.add(_message("add", each))
    worker.fit(Message("fit"))
    assert [np.shares_memory(a.signal, b.signal) for a, b in zip(got, given, strict=True)].count(False) == 7
    got[0].signal[:] += 1
    assert np.array_equal(got[0].signal, given[0].signal + 1)
    assert all(np.array_equal(a.signal, b.signal) for a, b in zip(got[1:], given[1:], strict=True))


def test_the_figures_of_each_target():
    (age,) = describe(Targets.of(AGE), np.array([20.0, 60.0]), np.array([30.0, 56.0]))
    assert (age["mae"], age["bias"], [band["bias"] for band in age["bands"]]) == (7, 3, [10, -4])
    af, lbbb = describe(Targets.of(LABELS), np.array([[1, 0], [0, 0]]), np.array([[0.9, 0.1], [0.6, 0.1]]))
    assert (af["auroc"], af["true_positives"], af["true_negatives"], lbbb["auroc"]) == (100, 1, 0, None)
