"""Records that wfdb writes, as a submission gets them. wfdb's own reading is the reference."""

import json
import re

import numpy as np
import pytest
import wfdb
from numpy.testing import assert_allclose, assert_array_equal

from image_settings import settings_with
from kits.beats.data import fetch_records, store
from kits.beats.record import read_records
from runtime.faults import Fault
from runtime.parts import Part
from runtime.preparing.build import Build
from runtime.reading.records import in_folder, read_signals
from runtime.task_json import PartSettings, SourceSettings

BITS = {"80": 8, "212": 12, "16": 16, "24": 24, "32": 32, "508": 8, "516": 16, "524": 24}
MILLIVOLTS = {"mV": 1, "uV": 1e-3, "V": 1e3, "mv": 1, "nV": 1e-6}
PROTOCOL = {"fs": 360, "first_lead": "MLII", "window": [0, 1], "classes": {"N": ["N"], "V": ["V"]}}


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("ECG_EDGEBENCH_MIRROR", str(tmp_path))
    (tmp_path / "own/1").mkdir(parents=True)
    return tmp_path / "own/1"


def prepared(folder, *names, **changes):
    """The records as a submission gets them, and the part's manifest."""
    protocol, out = PROTOCOL | changes, folder.parents[1] / "part"
    records = [{"name": name, "subject": name} for name in names]
    parts, sources = (
        {"p": PartSettings("p", "", ["own"], records)},
        {"own": SourceSettings("own/1", "http://")},
    )
    out.mkdir(exist_ok=True)
    build = Build(settings_with(parts, sources, protocol), "p", out, out / "raw")
    store(build, fetch_records(build))
    build.finish()
    return list(read_records(Part(out), protocol)), json.loads((out / "manifest.json").read_text())


def write_segment(random, folder, name, fs, frames, per_frame):
    """Each lead in a random unit, gain and file; each file in a random format, under any name."""
    count = len(per_frame)
    files = np.sort(random.integers(3, size=count)).tolist()
    plain = [fmt for fmt in BITS if len(set(per_frame.values())) == 1 or not fmt.startswith("5")]
    formats = [str(fmt) for fmt in random.choice(plain, 3)[files]]
    samples = []
    for fmt, each in zip(formats, per_frame.values(), strict=True):
        limit = 2 ** (BITS[fmt] - 1)
        samples.append(random.integers(1 - limit, limit, frames * each))
        samples[-1][1:][random.random(frames * each - 1) < random.choice([0, 0.05])] = -limit  # missing
    record = wfdb.Record(
        record_name=name,
        n_sig=count,
        fs=fs,
        sig_len=frames,
        file_name=[[f"{name}.dat", f"{name}.mat", f"other-{name}.xyz"][file] for file in files],
        fmt=formats,
        samps_per_frame=list(per_frame.values()),
        adc_gain=random.choice([200, 1000.5, 0.25, 1e5], count).tolist(),
        baseline=random.integers(-100, 100, count).tolist(),
        units=["mmHg" if lead == "BP" else str(random.choice(list(MILLIVOLTS))) for lead in per_frame],
        sig_name=list(per_frame),
        e_d_signal=samples,
    )
    record.set_d_features(expanded=True)
    record.set_defaults()
    record.wrsamp(expanded=True, write_dir=str(folder))
    read = wfdb.rdrecord(str(folder / name), smooth_frames=False)
    scales = (MILLIVOLTS.get(unit, np.nan) for unit in read.units)
    return {
        lead: values * by for lead, values, by in zip(read.sig_name, read.e_p_signal, scales, strict=True)
    }


def write_record(random, folder, fs, frames, per_frame):
    """One segment, or several in a fixed or a variable layout. Gives wfdb's values, in millivolts."""
    layout = random.choice(["single", "fixed", "variable"])
    if layout == "single":
        return write_segment(random, folder, "r", fs, frames, per_frame)
    whole = {lead: np.full(frames * each, np.nan) for lead, each in per_frame.items()}
    lines, length = [], frames // 3
    if layout == "variable":
        leads = "".join(f"~ 0x{each} 200/mV 16 0 0 0 0 {lead}\n" for lead, each in per_frame.items())
        (folder / "layout.hea").write_text(f"layout {len(per_frame)} {fs} 0\n{leads}")
        lines.append("layout 0")
    for number in range(3):
        own = per_frame
        if layout == "variable" and number:
            own = {str(lead): per_frame[lead] for lead in random.permutation(list(own))[random.integers(2) :]}
        lines.append(f"s{number} {length}" if own else f"~ {length}")
        for lead, values in (
            write_segment(random, folder, f"s{number}", fs, length, own) if own else {}
        ).items():
            whole[lead][number * len(values) : (number + 1) * len(values)] = values
    (folder / "r.hea").write_text("\n".join([f"r/{len(lines)} {len(per_frame)} {fs} {frames}", *lines]))
    return whole


@pytest.mark.parametrize("seed", range(60))
def test_a_submission_gets_wfdbs_millivolts_and_the_annotated_times(folder, seed):
    random = np.random.default_rng(seed)
    fs, frames = random.choice([90, 128.5, 250, 360, 1000]).item(), 3 * int(random.integers(40, 90))
    names = random.permutation(["MLII", *random.choice(["V1", "V5", "BP"], random.integers(4), False)])
    rates = [1, 2, 4] if seed % 3 == 0 else [1]
    per_frame = {str(name): int(random.choice(rates)) for name in names}
    expected = write_record(random, folder, fs, frames, per_frame)
    expected.pop("BP", None)
    most = max(per_frame[lead] for lead in expected)
    annotation_fs, extension = random.choice([None, 4 * fs, 2000]), str(random.choice(["atr", "qrs"]))
    seconds = np.array([0.2, 0.5, 0.6, 0.8]) * frames / fs
    at = np.rint(seconds * (annotation_fs or fs)).astype(int)
    wfdb.wrann("r", extension, at, ["N", "V", "~", "N"], fs=annotation_fs, write_dir=str(folder))
    seconds = at[[0, 1, 3]] / (annotation_fs or fs)

    rate = fs * most
    (record,), manifest = prepared(folder, "r", fs=rate, annotator=extension)
    assert record.leads == ("MLII", *(lead for lead in expected if lead != "MLII"))
    assert (record.signal.dtype, len(record.signal)) == (np.float32, frames * most)
    assert np.isfinite(record.signal).all()
    for lead, signal in zip(record.leads, record.signal.T, strict=True):
        known = ~np.isnan(expected[lead])
        assert_allclose(signal[:: most // per_frame[lead]][known], expected[lead][known], rtol=1e-6)
    assert_allclose(record.beats / rate, seconds, atol=0.5001 / rate, rtol=0)
    assert record.labels.tolist() == ["N", "V", "N"]
    notes = {kind: note["count"] for kind, note in manifest["counts"].get("notes", {}).items()}
    assert notes.get("missing_samples_filled", 0) == sum(np.isnan(lead).sum() for lead in expected.values())
    assert ("other_channels_left_out" in notes, "wrong_checksums" in notes) == ("BP" in per_frame, False)
    assert sorted(manifest["files"]) == sorted(f"own/1/{file.name}" for file in folder.iterdir())

    (record,), _ = prepared(folder, "r", annotator=extension)
    assert abs(len(record.signal) - frames / fs * 360) < 1
    assert_allclose(record.beats / 360, seconds, atol=0.5001 / rate + 0.5 / 360, rtol=0)


SAMPLES = np.random.default_rng(0).integers(-400, 400, (500, 3))


def write(folder, name="r", leads=("I", "II", "III"), samples=SAMPLES, fmt="16", symbol="N"):
    folder.mkdir(exist_ok=True)
    fields = {"fmt": [fmt] * 3, "adc_gain": [1000.0] * 3, "baseline": [0] * 3, "write_dir": str(folder)}
    wfdb.wrsamp(name, 360, ["mV"] * 3, list(leads), d_signal=samples, **fields)
    wfdb.wrann(name, "atr", np.array([100]), [symbol], write_dir=str(folder))


def read_edited(folder, pattern, replacement, count=1):
    write(folder)
    edited, found = re.subn(pattern, replacement, (folder / "r.hea").read_bytes(), count=count)
    assert found
    (folder / "r.hea").write_bytes(edited)
    return read_signals(in_folder(folder), "r")


@pytest.mark.parametrize(
    ("pattern", "replacement", "count", "mended"),
    [
        (rb"1000\.0\(0\)/mV", "1/\u00b5V".encode(), 0, False),
        (rb"1000\.0\(0\)/mV", "1/\u00b5V".encode("latin-1"), 0, False),
        (rb"1000\.0", b"1E3", 0, False),
        (rb"^r 3 360 500", b"\xef\xbb\xbfr.mat 3 3.6e2 500 05-May-2020 09:49:17", 1, False),
        (rb" 500\n", b"\n", 1, False),
        (rb"\n", b"\r\n", 0, False),
        (rb"\n", b"", 1, True),
        (rb"\nr\.dat 16 10", b"", 1, True),
        (rb"\nr\.dat 16 1000\.0\(0\)/mV 16", b"", 1, True),
        (rb" II\n", b" II", 1, True),
    ],
)
def test_untidy_headers_give_the_same_millivolts(folder, pattern, replacement, count, mended):
    signals = read_edited(folder, pattern, replacement, count)
    assert ([lead.name for lead in signals.leads], signals.fs) == (["I", "II", "III"], 360)
    assert_array_equal(np.column_stack([lead.millivolts for lead in signals.leads]), SAMPLES / 1000)
    assert_array_equal(np.column_stack([lead.samples for lead in signals.leads]), SAMPLES)
    assert signals.notes == ({"headers_mended": 1} if mended else {})


@pytest.mark.parametrize(
    ("pattern", "replacement", "count"),
    [
        (rb"1000\.0", b"1000,5", 1),
        (rb"360", b"360,5", 1),
        (rb"\nr\.dat 16 1000", b"200", 1),  # what is left of the first lead's gain is not the others'
        (rb"0 500\nr\.dat 16", b"", 1),  # the rate lost a digit
        (rb"\n(r\.dat.* 0 -?\d+) \d+ 0 I\n", rb"\1 7 0 I\n", 1),  # mended, but a checksum is wrong
        (rb"\nr\.dat.* I\n", b"\n", 1),
        (rb" 500\n", b" 5000\n", 1),
        (rb" 500\n", b" 5000000000000\n", 1),
        (rb"/mV", b"/mmHg", 0),
        (rb"(?s).+", b"", 1),
    ],
)
def test_a_header_that_leaves_doubt_is_refused_by_name(folder, pattern, replacement, count):
    with pytest.raises(Fault, match="The record r cannot be read"):
        read_edited(folder, pattern, replacement, count)


@pytest.mark.parametrize("fmt", ["16", "212", "24", "516"])
@pytest.mark.parametrize("keep", [0, 3, -1, -9])
def test_a_signal_file_that_is_cut_short_is_refused(folder, fmt, keep):
    write(folder, fmt=fmt)
    (folder / "r.dat").write_bytes((folder / "r.dat").read_bytes()[:keep])
    with pytest.raises(Fault, match=r"The record r cannot be read.*r\.dat"):
        read_signals(in_folder(folder), "r")


def test_missing_samples_lie_between_their_neighbours_and_are_shown(folder, capsys):
    samples = np.tile(np.arange(500)[:, None], 3)
    samples[10:20, 0] = samples[:, 2] = -32768
    write(folder, samples=samples)
    (record,), manifest = prepared(folder, "r")
    assert record.leads == ("I", "II")
    assert_allclose(record.signal[:, 0], np.arange(500) / 1000, rtol=1e-6)
    assert manifest["counts"]["notes"]["empty_leads_left_out"] == {"count": 1, "records": 1}
    assert "p: missing samples filled: 10, in r" in capsys.readouterr().err


def test_the_first_lead_is_found_in_any_letter_case(folder):
    write(folder, leads=["v5", "mlii", "v1"])
    (record,), _ = prepared(folder, "r")
    assert record.leads == ("MLII", "v5", "v1")
    assert_allclose(record.signal[:, 0], SAMPLES[:, 1] / 1000, rtol=1e-6)


def test_records_of_one_name_in_two_folders_are_two(folder):
    write(folder / "one", "rec")
    write(folder / "two", "rec", symbol="V")
    write(folder / "two", "other")
    records, manifest = prepared(folder, "one/rec", "two/rec", "two/other")
    assert [(record.name, *record.labels) for record in records] == [
        ("one-rec", "N"),
        ("two-rec", "V"),
        ("other", "N"),
    ]
    assert manifest["counts"]["subjects"] == 3


def test_a_scored_class_that_classes_lacks_names_the_key(folder):
    with pytest.raises(Fault, match=r"protocol\.scored has 'S', which protocol\.classes lacks"):
        prepared(folder, "r", scored=["N", "S"])


def test_rhythm_and_noise_marks_are_no_beats(folder):
    signal = np.random.default_rng(0).normal(size=(2000, 2))
    wfdb.wrsamp("r", 360, ["mV"] * 2, ["MLII", "V1"], signal, fmt=["212"] * 2, write_dir=str(folder))
    wfdb.wrann("r", "atr", np.array([300, 500, 700, 900]), ["N", "+", "~", "V"], write_dir=str(folder))
    (record,), _ = prepared(folder, "r")
    assert (record.beats.tolist(), record.labels.tolist()) == ([300, 900], ["N", "V"])
