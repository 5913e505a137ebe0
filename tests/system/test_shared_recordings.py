"""`data --pin` on real records: a disguised copy is refused, and different patients are not."""

import json
import shutil

import numpy as np
import pytest
import wfdb
import yaml
from scipy.signal import resample_poly

from ecg_edgebench.judging.data import prepare
from runtime.audit.overlap import by_convention
from runtime.audit.rhythms import Trace, same_recordings
from runtime.parts import Part
from support import FED, MITBIH, cli, copy_task, load


def write_excerpt(mirror, folder):
    """Minutes 12 to 22 of record 119, at 250 Hz, as `sel7`."""
    first, last = 12 * 60 * 360, 22 * 60 * 360
    record = wfdb.rdrecord(str(mirror / "mitdb/1.0.0/119"), first, last)
    marks = wfdb.rdann(str(mirror / "mitdb/1.0.0/119"), "atr", first, last, shift_samps=True)
    signal = resample_poly(record.p_signal, 250, 360)
    wfdb.wrsamp("sel7", 250, ["mV"] * 2, ["ECG1", "ECG2"], signal, write_dir=str(folder))
    positions = np.rint(marks.sample * 250 / 360).astype(int)
    wfdb.wrann("sel7", "atr", positions, marks.symbol, write_dir=str(folder))


def test_a_renamed_excerpt_at_another_rate_is_refused_as_a_hidden_record(mirror, tmp_path):
    (own := tmp_path / "mirror/mitdb/1.0.0").mkdir(parents=True)
    for file in (mirror / "mitdb/1.0.0").iterdir():
        (own / file.name).symlink_to(file)
    write_excerpt(mirror, own)
    folder = copy_task(tmp_path)
    shutil.rmtree(folder / "pins")
    spec = yaml.safe_load((folder / "task.yaml").read_text())
    spec["parts"]["ds1"]["records"], spec["parts"]["ds2"]["records"] = [101, 106, 118, 119], [100, "sel7"]
    del spec["cohorts"]["official"]["workspace"]
    (folder / "task.yaml").write_text(yaml.safe_dump(spec))
    places = {"ECG_EDGEBENCH_MIRROR": tmp_path / "mirror", "ECG_EDGEBENCH_CACHE": tmp_path / "cache"}
    done = cli("data", MITBIH, "--pin", cwd=tmp_path, env=places)
    said = done.stderr.partition("mitdb/119 in ds1 and mitdb/sel7 in ds2 are the same recording for ")[2]
    assert done.returncode == 2 and int(said.split()[0]) == pytest.approx(600, abs=3), done.stderr
    assert not (folder / "pins").exists()


def test_no_two_of_the_122_real_records_are_taken_for_one(mirror):
    task, traces = load(MITBIH), []
    folders = prepare(task, task.cohort("official")) | prepare(task, task.cohort("sealed"))
    for name in ("ds1", "ds2", "svdb"):
        part = Part(folders[name])
        traces += by_convention(part, task.parts[name].records, None)
    assert len(traces) == 122 and min(len(trace.beats) for trace in traces) > 1000
    for bit in range(7):  # any two numbers below 128 differ in one of these, so every pair is tried
        sides = ([trace for at, trace in enumerate(traces) if at >> bit & 1 == side] for side in (0, 1))
        assert same_recordings(*sides) == {}


@pytest.mark.thorough
def test_fed_ecgs_short_recordings_are_compared_with_no_false_alarm(mirror, tmp_path):
    """JS00574 and JS00217, a girl and a man, keep time with each other at 118 beats a minute."""
    pin = copy_task(tmp_path, FED) / "pins/sealed.json"
    released = json.loads(pin.read_text())
    pin.unlink()
    done = cli("data", FED, "--pin", "--cohort", "sealed", cwd=tmp_path)
    assert done.returncode == 0 and "256 of 256 in sealed" in done.stderr, done.stderr
    fresh = json.loads(pin.read_text())
    # Not the whole digest, since a new pin knows its patients by aliases.
    for key in ("records_sha256", "counts", "arrays"):
        assert fresh[key] == released[key] != {}, key


def test_a_recording_that_ptb_xl_holds_twice_is_found(mirror):
    def traces(*numbers):
        stems = [mirror / f"ptb-xl/1.0.1/records500/00000/{number:05}_hr" for number in numbers]
        return [Trace.of(stem.name, 500, wfdb.rdrecord(str(stem)).p_signal) for stem in stems]

    assert list(same_recordings(traces(1, 2, 145), traces(3, 463))) == [("00145_hr", "00463_hr")]
