"""EDF files, written here field by field as the specification has them."""

import struct

import edfio
import numpy as np
import pytest

from runtime.faults import Fault
from runtime.reading.records import in_folder, read_annotations, read_signals

RAMP = list(range(-100, 100))


def write(file, channels, records=2, stated=None, limits=(-10, 10), leads=None):
    """Each channel is its label, its unit and its samples, from -10000 to 10000."""

    def fields(width, *values):
        return "".join(str(value).ljust(width) for value in values)

    count, sizes = len(channels), [len(samples) // records for *_, samples in channels]
    header = (
        fields(8, 0) + fields(80, "X", "X") + fields(8, "01.01.20", "00.00.00", 256 * (count + 1)) + " " * 44
    )
    header += fields(8, stated or records, 1) + fields(4, count) + fields(16, *(each[0] for each in channels))
    header += " " * 80 * count + fields(8, *(each[1] for each in channels))
    header += "".join(fields(8, *[value] * count) for value in (*limits, -10000, 10000))
    header += " " * 80 * count + fields(8, *sizes) + " " * 32 * count
    blocks = (
        each[2][at * size :][:size]
        for at in range(records)
        for each, size in zip(channels, sizes, strict=True)
    )
    file.write_bytes(header.encode("latin-1") + b"".join(struct.pack(f"<{len(b)}h", *b) for b in blocks))
    return read_signals(in_folder(file.parent), file.name, leads=leads)


def test_voltages_come_in_millivolts_under_their_leads_names(tmp_path):
    channels = [("ECG II", "mV", RAMP), ("SpO2", "%", [1, 2]), ("V1", "\xb5V", RAMP[::2])]
    signals = write(tmp_path / "r.EDF", channels)
    leads, signal, notes = signals.filled()
    assert (signals.fs, leads) == (100, ("II", "V1"))
    assert np.allclose(signal[:-1], np.array(RAMP[:-1])[:, None] * [1e-3, 1e-6])
    assert notes == {"other_channels_left_out": 1, "slower_leads_interpolated": 1}


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    ("unit", "more", "cause"),
    [
        ("mV", {"stated": 3}, "shorter than its header"),
        ("", {}, "unit of voltage"),
        ("mV", {"limits": (1, 1)}, "calibration"),
    ],
)
def test_what_would_be_misread_is_refused(tmp_path, unit, more, cause):
    with pytest.raises(Fault, match=f"r.edf cannot be read: .*{cause}"):
        write(tmp_path / "r.edf", [("I", unit, RAMP)], **more)


@pytest.mark.parametrize(
    "unit", ["uV", "\xb5V", "µV".encode().decode("latin-1"), "μV".encode().decode("latin-1")]
)
@pytest.mark.parametrize(("limits", "stated"), [((-10, 10), None), (("-10,0", "10,0"), -1)])
def test_recorders_habits_change_no_sample(tmp_path, unit, limits, stated):
    signals = write(tmp_path / "r.edf", [("I", unit, RAMP)], limits=limits, stated=stated)
    assert np.allclose(signals.filled()[1][:, 0], np.array(RAMP) * 1e-6)


def test_only_the_wanted_leads_set_the_rate_and_never_above_the_fastest(tmp_path):
    channels = [("ECG II", "mV", RAMP), ("EEG", "uV", [0] * 250)]
    assert write(tmp_path / "r.edf", channels, leads=["ii"]).fs == 100
    assert write(tmp_path / "r.edf", channels).filled()[1].shape == (250, 2)


def test_the_annotations_inside_an_edf_plus_file_are_read(tmp_path):
    lead = edfio.EdfSignal(np.sin(np.arange(1000)), 100, label="ECG I", physical_dimension="mV")
    marks = [edfio.EdfAnnotation(1.5, None, "(AFIB"), edfio.EdfAnnotation(7, 2, "Apnée")]
    edfio.Edf([lead], annotations=marks).write(tmp_path / "r.edf")
    found = read_annotations(fetch := in_folder(tmp_path), read_signals(fetch, "r.edf"))
    assert (found.positions.tolist(), found.durations.tolist()) == ([150, 700], [0, 200])
    assert found.notes.tolist() == ["(AFIB", "Apnée"]
    assert found.rhythm_at(np.array([149, 999])).tolist() == ["", "AFIB"]


def test_another_kind_of_file_is_refused_by_name(tmp_path):
    (tmp_path / "r.edf").write_text("no recording")
    with pytest.raises(Fault, match="does not begin as an EDF or BDF file does"):
        read_signals(in_folder(tmp_path), "r.edf")
