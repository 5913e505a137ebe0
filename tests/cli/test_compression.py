"""The task `ecg_compression` on made-up signals: its rules, bad answers, odd signals and the tools."""

import json
import shutil
import subprocess
import sys
import tomllib

import pytest

from support import COMPRESSION, cli, judged, load, thorough, write_model
from workspaces import workspace

RAW = """
import numpy as np
def encode(samples, info): return samples.tobytes()
def raw(data, info): return np.frombuffer(data, "<i2").reshape(info["shape"]).astype(float)
decode = raw
"""


def with_codec(tmp_path, source, *arguments):
    return judged(write_model(tmp_path / "codec", RAW + source), *arguments, task=COMPRESSION)


def test_an_error_exactly_at_a_bound_passes_and_one_unit_more_does_not(tmp_path):
    source = """
def decode(data, info):
    decoded, units = raw(data, info), 1 / info["microvolts"]
    more = info["kind"] == "resting" if info["rms"] == 10 else info["kind"] == "holter"
    if info["rms"] == 20:
        decoded[7, 1] -= info["peak"] * units + more
    else:
        decoded[:, 0] += info["rms"] * units
        decoded[7, 0] += more
    return decoded
"""
    result = with_codec(tmp_path, source)
    broken = {name: each["broken"] for name, each in result["metrics"]["per_group"].items() if each["broken"]}
    assert broken == {"holter_lossless": 2, "resting_10uV": 3, "holter_20uV": 2}
    assert result["feedback"]["metrics"] == {
        name: 0.5 if name in broken else 1.0 for name in result["metrics"]["groups"]
    } | {"broke_a_bound": 7}
    assert result["metrics"]["groups"]["live_10uV"] == round(512 / 513, 4)


def test_an_empty_answer_costs_a_byte_and_nan_costs_the_raw_size_of_the_whole_recording(tmp_path):
    source = """
def encode(samples, info): return b"" if info["start"] == 0 else samples.tobytes()
def decode(data, info): return raw(data, info) if data else np.full(info["shape"], np.nan)
"""
    per_group = with_codec(tmp_path, source)["metrics"]["per_group"]
    assert per_group["resting_20uV"]["bits"] == 8 * (1 + 120_000) / 60_000
    assert per_group["live_20uV"]["bits"] == 8 * (2 + 59 * 513 + 60 * 512) / (60 * 256)


@pytest.mark.parametrize(
    ("source", "gate", "cause"),
    [
        ("def encode(samples, info): return 'text'", "predictions", "encode() returned a str, not bytes"),
        ("def encode(samples, info): return bytes(10**7)", "runs", "too large"),
        ("def decode(data, info): return raw(data, info).T", "predictions", "not real numbers of the shape"),
        ("del decode", "loads", "no function decode()"),
        *thorough(
            ("def decode(data, info): return raw(data, info) * 1j", "predictions", "complex128"),
            ("def decode(data, info): return None", "predictions", "not real numbers"),
        ),
    ],
)
def test_a_malformed_answer_gets_a_verdict_that_quotes_nothing_hidden(tmp_path, source, gate, cause):
    result = with_codec(tmp_path, source)
    assert f"INVALID (gate {gate})" in result["summary"] and cause in result["summary"]
    assert gate == "loads" or result["feedback"]["summary"].endswith(")")


def test_a_codec_that_hangs_on_one_recording_meets_the_time_limit(tmp_path):
    source = (
        "import time\ndef encode(samples, info):\n    time.sleep(999 * (info['start'] > 0))\n    return b''"
    )
    result = with_codec(tmp_path, source, "--time-limit", 5)
    assert (result["cause"], result["valid"]) == ("time", False) and result["seconds"] < 60


def test_one_groups_failure_ends_the_others_at_once(tmp_path):
    source = (
        "import time\ndef encode(samples, info):\n    time.sleep(999 * (info['kind'] == 'holter'))\n    1 / 0"
    )
    result = with_codec(tmp_path, source)
    assert "(in encode, resting_lossless)" in result["summary"] and not result["out_of_time"]


def test_each_side_of_each_group_is_a_fresh_module_that_gets_the_contracts_info(tmp_path):
    source = """
import os
calls = []
def note(side, info):
    calls.append(info["start"])
    assert sorted(info) == ["fs", "kind", "microvolts", "peak", "rms", "shape", "start"]
    if len(calls) == 2:
        print(side, os.getpid(), info["kind"], calls[1], info["shape"] == (128, 2))
def encode(samples, info):
    assert samples.dtype == np.int16 and samples.shape == info["shape"]
    return note("encode", info) or samples.tobytes()
def decode(data, info): return note("decode", info) or raw(data, info)
"""
    lines = [line.split() for line in with_codec(tmp_path, source)["log"].splitlines()]
    assert [line[0] for line in lines] == ["encode"] * 9 + ["decode"] * 9 and len(
        {line[1] for line in lines}
    ) == 18
    assert {tuple(line[2:]) for line in lines} == {
        ("holter", "0", "False"),
        ("resting", "0", "False"),
        ("live", "128", "True"),
    }


AWKWARD = """
import importlib, sys
import numpy as np
sys.path[:0] = sys.argv[1:]
from public import rules
import model

def fresh():
    kept = {"integers": "_models _recent", "lossy": "_last", "lossless": "_state _learned"}
    for module, names in kept.items():
        for name in names.split() if module in sys.modules else ():
            getattr(sys.modules[module], name).clear()

random = np.random.default_rng(0)
KINDS = ("holter", 125, 12, 2, 5), ("resting", 500, 4, 12, 1), ("live", 257, 3, 2, 5)
for kind, fs, seconds, leads, unit in KINDS:
    shape, time = (fs * seconds, leads), np.arange(fs * seconds)[:, None] / fs + np.arange(leads) / 99
    signals = [
        np.zeros(shape), np.full(shape, -32768), np.clip(9e4 * np.sin(7 * time), -32768, 32767),
        random.integers(-32768, 32768, shape), np.where(random.random(shape) < 0.5, -32768, 32767),
        np.where(time % 0.8 < 0.01, 32767, 0), np.zeros(shape),
    ]
    for rms, peak in ((0, 0), (10, 100), (20, 100)):
        size, calls = fs if kind == "live" else shape[0], []
        for signal in signals:
            for start in range(0, len(signal), size):
                info = dict(fs=fs, microvolts=unit, shape=(size, leads), rms=rms, peak=peak, kind=kind)
                calls.append((signal[start : start + size].astype(np.int16), info | {"start": start}))
        fresh()
        answers = [model.encode(samples.copy(), dict(info)) for samples, info in calls]
        fresh()
        for at, ((samples, info), data) in enumerate(zip(calls, answers)):
            errors = rules.errors_of(samples, np.asarray(model.decode(data, dict(info)), float), info)
            assert rules.keeps_bounds(errors, info), (at, info)
            assert len(data) <= rules.most_bytes(samples.size)
print("kept")
"""


@pytest.mark.parametrize("name", ["starter", "reference"])
def test_flat_clipped_and_full_range_signals_keep_their_bounds(name):
    task = load(COMPRESSION)
    command = [sys.executable, "-Bc", AWKWARD, task.solutions[name], task.folder]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.stdout == "kept\n", done.stderr[-2000:]


def test_the_agents_tools_score_time_compare_and_draw(tmp_path):
    python = workspace(load(COMPRESSION), work := tmp_path / "work")
    apart = (
        "from dataset import *; print(len(t := load_train()), len(load_held_out()), t[0]['samples'].dtype)"
    )
    assert python("-c", apart).stdout == "3 8 int16\n"
    assert python("plot.py").returncode == 2 and "no group 'x'" in python("score.py", "--group", "x").stderr
    some = ("--group", "holter_10uV", "--group", "live_20uV", "--fs", 250)
    first = python("score.py", write_model(tmp_path / "raw", RAW), *some).stdout
    assert all(text in first for text in ("the first run on these", "of 1800 s for feedback", "of 8500 s"))
    assert [line.split()[:3] for line in first.splitlines()[1:3]] == [
        ["holter_10uV", "2", "1.00"],
        ["live_20uV", "2", "1.00"],
    ]
    assert "), better." in python("score.py", *some).stdout
    assert "+0.00% (+0.00 to +0.00), no clear change." in python("score.py", *some).stdout
    assert python("plot.py").returncode == 0 and (work / "worst.png").read_bytes().startswith(b"\x89PNG")


def test_the_local_scorer_names_the_record_that_decides_a_change(tmp_path):
    python, some = workspace(load(COMPRESSION), tmp_path / "work"), ("--all", "--group", "holter_lossless")
    name = "holter_b"
    signal = next((tmp_path / "work/data").glob(f"*/{name}.signal.npy"))
    source = """
known = open(__file__.replace("model.py", "known.npy"), "rb").read()
def encode(samples, info): return samples.tobytes() * (2 if samples.tobytes() in known else 1)
def decode(data, info): return raw(data[: 2 * np.prod(info["shape"])], info)
"""
    shutil.copy(signal, write_model(tmp_path / "worse", RAW + source) / "known.npy")
    python("score.py", write_model(tmp_path / "raw", RAW), *some)
    said = python("score.py", tmp_path / "worse", *some).stdout
    assert "on these recordings: -25.00%" in said  # one of three Holters takes twice the bytes
    [deciding] = said.partition("their part of the change:\n")[2].splitlines()[:-1]
    assert deciding.split()[0] == name and "in holter_lossless, where it has 50% of the bytes" in deciding


def test_scratch_space_does_not_grow_with_the_number_of_groups(tmp_path):
    source = """
import os
if os.path.exists("/proc"):  # a decoder sees nothing beside its own folder
    print("folders", os.stat(os.environ["HOME"] + "/../..").st_nlink)
"""
    counts = [int(line.split()[1]) for line in with_codec(tmp_path, source)["log"].splitlines()]
    assert len(counts) == 9 and max(counts) - min(counts) <= 1


def test_the_report_shows_each_group_and_the_worst_stretch_with_its_reconstruction(tmp_path):
    (tmp_path / "result.json").write_text(json.dumps(judged("starter", task=COMPRESSION)))
    assert cli("report", "result.json", "--out", "page.html", cwd=tmp_path).returncode == 0
    page = (tmp_path / "page.html").read_text()
    assert all(
        text in page for text in ("Bits a sample", "live_20uV", "reconstruction", "no clinical standard")
    )


@pytest.mark.parametrize(
    ("target", "file"),
    [("sforge2", f"tasks/{COMPRESSION}/task.toml"), ("harbor", f"{COMPRESSION}/task.toml")],
)
def test_both_exports_take_it(tmp_path, target, file):
    assert cli("export", target, COMPRESSION, "--cohort", "smoke", "--out", tmp_path).returncode == 0
    settings = tomllib.loads((tmp_path / file).read_text())
    assert target == "harbor" or settings["score"]["rescale"] == {
        "kind": "log_max",
        "baseline": 1,
        "expert": 100,
    }
