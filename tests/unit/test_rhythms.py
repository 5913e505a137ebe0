"""The search for one recording under two names, on made-up hearts."""

from itertools import islice

import numpy as np
import pytest
from scipy.signal import resample_poly

from kits.recordings.synthetic import make_recordings
from runtime.audit import rhythms
from runtime.audit.rhythms import Trace, same_recordings

PROTOCOL = {"kind": "regression", "targets": ["age"], "fs": 500}


def annotated(name, beats, fs=360):
    return Trace(name, fs, np.rint(beats * fs) / fs)


def heart(seed, variation=0.02, count=2000):
    return np.random.default_rng(seed).normal(0.8, variation, count).cumsum()


def paced(name, seed, beats=12):
    """The same beat at exactly the same times, whatever the seed. Only the noise differs."""
    time = np.arange(beats * 400) / 500
    wave = np.exp(-(((time % 0.8 - 0.2) / 0.02) ** 2)) + 0.3 * np.exp(-(((time % 0.8 - 0.45) / 0.06) ** 2))
    return Trace.of(name, 500, wave + np.random.default_rng(seed).normal(0, 0.01, len(time)))


@pytest.mark.sweep
@pytest.mark.parametrize("fs", [100, 128, 250, 1000])
@pytest.mark.parametrize("variation", [0.01, 0.1])
def test_an_excerpt_is_found_on_either_side_though_beats_are_missed(fs, variation):
    long = [annotated(f"long{seed}", heart(seed, variation)) for seed in range(20)]
    excerpt = np.delete(heart(7, variation)[900:1200], [40, 41, 200])
    short = [annotated("copy", excerpt - excerpt[0] + 0.3, fs), annotated("other", heart(99, variation))]
    assert list(same_recordings(long, short)) == [("long7", "copy")]
    assert same_recordings(short, long) == {("copy", "long7"): pytest.approx(240, abs=8)}


def test_two_excerpts_that_overlap_are_found_in_any_batch(monkeypatch):
    monkeypatch.setattr(rhythms, "INDEXED_RUNS", 1500)
    ones = [annotated(str(seed), heart(seed)[:1100]) for seed in range(5)]
    assert list(same_recordings(ones, [annotated("late", heart(3)[900:] - 700)])) == [("3", "late")]


@pytest.mark.parametrize("intervals", [[0.8], [0.5, 1.1], [0.8, 0.5, 1.1]])
def test_rhythms_that_repeat_prove_nothing(intervals):
    beats = np.cumsum(intervals * 500)
    assert same_recordings([annotated("a", beats)], [annotated("b", beats + 3, 250)]) == {}


@pytest.mark.parametrize("beats", [12, 150])
def test_paced_hearts_are_told_apart_by_their_noise(beats):
    ones = [paced(f"p{seed}", seed, beats) for seed in range(3)]
    assert same_recordings(ones, [paced("other", 9, beats)]) == {}
    assert list(same_recordings(ones, [paced("copy", 1, beats)])) == [("p1", "copy")]


def test_ten_seconds_are_found_at_another_rate_and_gain_with_the_leads_swapped():
    made = [each for number in range(60) for each in make_recordings(str(number), PROTOCOL)]
    traces = [Trace.of(each.name, each.fs, each.signal) for each in made]
    copies = [
        Trace.of("copy", 100, 2 * resample_poly(each.signal[203:, ::-1], 1, 5))
        for each in islice(made, 0, 20, 2)
    ]
    assert same_recordings(traces[::2], traces[1::2]) == {}  # two visits of each patient
    assert sorted(same_recordings(traces, copies)) == [(f"{number}-1", "copy") for number in range(10)]


def test_flat_and_short_signals_are_not_compared():
    traces = [Trace.of("flat", 500, np.zeros((5000, 2))), Trace.of("short", 500, np.ones((9, 2)))]
    assert rhythms.comparable(traces) == [] and same_recordings(traces, traces) == {}
