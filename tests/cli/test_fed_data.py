import hashlib
import json
import re
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

import h5py
import numpy as np
import pytest
import wfdb
from numpy.testing import assert_array_equal

from ecg_edgebench.task.bundles import package
from fed_mirror import EXCLUDED, LEADS, write_mirror, write_wfdb
from fed_support import PROTOCOL, TASK, Folder
from loopback import serving
from public.pilot import content_digest, exclusion
from public.publishers import WFDB_PUBLISHERS, Georgia, PtbXl, Sph
from public.rules import Excluded, admit, check_facts
from public.splitting import as_in_paper, feedback_and_sealed, sample_of
from runtime.faults import Fault
from support import FED, cli, judged

SAMPLES = np.random.default_rng(0).integers(-2000, 2000, (12, 5000)).astype(np.int16)
MILLIVOLTS = (SAMPLES / 1000).astype(np.float16)
COMMENTS = ["Age: 60", "Sex: Male", "Dx: 426783006, 164889003"]
SPH_POSITIVES = [13905, 725, 2711, 1553, 539, 675, 99, 0, 1067, 0, 96, 22, 244, 1968, 19, 209, 6, 52, 120, 91]


def test_the_pilot_has_its_counts_and_no_patient_in_two_parts():
    parts = [TASK.parts[name].records for name in ("train", "hidden", "sealed")]
    sites = Counter(record["source"] for part in parts for record in part)
    assert sites == {"ptbxl": 441, "shaoxing": 681, "georgia": 41, "cpsc": 118}
    patients = [{(record["source"], record["subject"]) for record in part} for part in parts]
    assert len(set.union(*patients)) == sum(map(len, patients))
    signals = [{record["digest"] for record in part} for part in parts]  # a few were published twice
    assert len(set.union(*signals)) == sum(map(len, signals))
    assert all(record in parts[0] for record in TASK.parts["sample"].records)


def test_the_work_image_names_only_the_sample():
    work = package(TASK).work
    assert [part.name for part in work.parts] == ["sample"]
    named = set(re.findall(r"\b(?:JS\d{5}|E\d{5}|A\d{4}|\d{5}_hr)\b", "".join(work.files.values())))
    assert named == {record["name"] for record in TASK.parts["sample"].records}


@pytest.mark.thorough
def test_the_split_tables_follow_from_the_mirror(mirror, tmp_path):
    subprocess.run(
        [sys.executable, "-B", TASK.folder / "splits/make_splits.py", "--out", tmp_path], check=True
    )
    made, kept = (
        {p.name: p.read_text() for p in f.glob("*.csv")} for f in (tmp_path, TASK.folder / "splits")
    )
    assert made == kept


def test_the_ledger_counts_the_pilots_exclusions(mirror):
    shown = cli("data", FED, "--cohort", "exclusions").stdout
    printed = re.search(r"^excluded: (.*)", shown, re.MULTILINE)[1]
    counts = TASK.parts["excluded"].pin.counts
    assert json.loads(printed) == counts
    excluded = {site: sum(reasons.values()) for site, reasons in counts["excluded"].items()}
    assert excluded == {"ptbxl": 500 - 441, "shaoxing": 800 - 681, "georgia": 71 - 41, "cpsc": 150 - 118}


def test_sph_metadata_gives_the_papers_rows_labels_and_split(mirror):
    sph, kept = Sph(Folder(mirror / "sph/1"), "sph"), []
    for path in sph.listing():
        try:
            check_facts(sph.facts(path))
            kept.append(sph.facts(path))
        except Excluded:
            pass
    assert len(kept) == 22425
    assert np.sum([facts.labels for facts in kept], axis=0).tolist() == SPH_POSITIVES
    train, test = as_in_paper(len(kept))
    trained = {kept[row].subject for row in train}
    assert (len(train), len(test), sum(kept[row].subject in trained for row in test)) == (17940, 4485, 272)
    assert [exclusion(sph, path) for path in sph.listing()[:10]].count(None) == 9
    assert len(sample_of([kept[row].subject for row in train])) == 200
    halves = feedback_and_sealed([facts.subject for facts in kept], list(map(str, range(len(kept)))))
    assert list(map(len, halves)) == [2242, 2243]


@pytest.mark.parametrize("source", ["ptbxl", "shaoxing", "georgia", "cpsc"])
def test_real_signals_equal_the_wfdb_librarys(mirror, source):
    folder = mirror / TASK.sources[source].path
    publisher = WFDB_PUBLISHERS[source](Folder(folder), source)
    paths = [record["path"] for record in TASK.parts["train"].records if record["source"] == source]
    readable = [path for path in paths if ".mat" not in (folder / f"{path}.hea").read_text().split()[0]][:10]
    assert readable
    for path in readable:
        assert_array_equal(publisher.signal(path).millivolts, wfdb.rdrecord(folder / path).p_signal.T)


@pytest.fixture
def georgia(tmp_path):
    return Georgia(Folder(tmp_path), "georgia")


@pytest.mark.parametrize("style", ["old", "new"])
def test_header_styles_line_ends_and_georgias_gain_do_not_matter(tmp_path, georgia, style):
    write_wfdb(tmp_path / "E1", SAMPLES, COMMENTS, style=style, gain=4880)
    header = tmp_path / "E1.hea"
    header.write_bytes(b"\xef\xbb\xbf" + header.read_bytes().replace(b"\n", b"\r\n"))
    assert_array_equal(admit(georgia.signal("E1"), PROTOCOL).signal, MILLIVOLTS)
    assert np.flatnonzero(georgia.facts("E1").labels).tolist() == [5]


@pytest.mark.parametrize(
    ("rows", "length", "changes", "expected"),
    [
        (slice(None, None, -1), 5000, ["reordered"], MILLIVOLTS),
        (slice(None), 6000, ["cut"], MILLIVOLTS),
        (slice(None), 4997, ["padded"], MILLIVOLTS[:, [0, 0, *range(4997), 4996]]),
    ],
)
def test_order_and_length_are_put_right_and_noted(tmp_path, georgia, rows, length, changes, expected):
    write_wfdb(tmp_path / "E1", np.tile(SAMPLES, 2)[rows, :length], COMMENTS, leads=LEADS[rows])
    admitted = admit(georgia.signal("E1"), PROTOCOL)
    assert admitted.changes == changes
    assert_array_equal(admitted.signal, expected)


@pytest.mark.parametrize(
    ("reason", "changes"),
    [
        (None, {"samples": SAMPLES * (np.arange(12) > 0)[:, None]}),
        ("nan", {"samples": np.where(np.arange(5000) == 7, -32768, SAMPLES)}),
        ("no_signal", {"samples": 0 * SAMPLES}),
        ("unreadable", {"samples": SAMPLES[:, :0]}),
        ("wrong_leads", {"samples": SAMPLES[:11], "leads": LEADS[:11]}),
        ("wrong_leads", {"leads": ["II", *LEADS[1:]]}),
        ("wrong_rate", {"fs": 1000}),
        *(
            ("unknown_age", {"comments": [f"Age: {age}", *COMMENTS[1:]]})
            for age in ("NaN", "", 0, 300, "old")
        ),
        ("unknown_sex", {"comments": ["Sex: Unknown", *COMMENTS[::2]]}),
        ("no_label", {"comments": [*COMMENTS[:2], "Dx: 426783006"]}),
        ("unreadable", {"comments": []}),
    ],
)
def test_each_rule_excludes_under_its_own_reason(tmp_path, georgia, reason, changes):
    write_wfdb(tmp_path / "E1", **{"samples": SAMPLES, "comments": COMMENTS} | changes)
    assert exclusion(georgia, "E1") == reason


@pytest.mark.parametrize(
    ("suffix", "damage"),
    [
        (".mat", lambda content: content[:-2]),
        (".mat", lambda content: content[:-1] + bytes([content[-1] ^ 1])),
        (".hea", lambda content: content.replace(b" 5000\nE1.mat", b"", 1)),
        (".hea", lambda content: content.replace(b"16x1", b"212")),
    ],
)
def test_damaged_files_are_never_misread(tmp_path, georgia, suffix, damage):
    write_wfdb(tmp_path / "E1", SAMPLES, COMMENTS)
    file = tmp_path / f"E1{suffix}"
    file.write_bytes(damage(file.read_bytes()))
    assert exclusion(georgia, "E1") == "unreadable"


def test_a_wrong_checksum_excludes_nothing_that_the_publisher_released_so(tmp_path, georgia):
    write_wfdb(tmp_path / "E1", SAMPLES, COMMENTS)
    (tmp_path / "E1.mat").write_bytes((tmp_path / "E1.mat").read_bytes()[:-2] + b"\x01\x70")
    sums = [f"{hashlib.sha256(file.read_bytes()).hexdigest()} {file.name}\n" for file in tmp_path.iterdir()]
    (tmp_path / "SHA256SUMS.txt").write_text("".join(sums))
    assert admit(georgia.signal("E1"), PROTOCOL).changes == ["wrong_checksums"]


def test_a_header_whose_first_lines_ran_together_is_kept(tmp_path, georgia):
    write_wfdb(tmp_path / "JS01052", SAMPLES, COMMENTS, style="old")
    header = tmp_path / "JS01052.hea"
    header.write_text("JS01052 12 500 500000/mV" + header.read_text().partition("/mV")[2], newline="\r\n")
    admitted = admit(georgia.signal("JS01052"), PROTOCOL)
    assert (exclusion(georgia, "JS01052"), admitted.changes) == (None, ["headers_mended"])
    assert_array_equal(admitted.signal, MILLIVOLTS)


def test_a_recordings_digest_is_of_its_samples_alone(tmp_path, georgia):
    write_wfdb(tmp_path / "E1", SAMPLES, COMMENTS)
    assert content_digest(georgia, georgia.signal("E1")) == hashlib.sha256(SAMPLES.tobytes()).hexdigest()


def test_sph_files_follow_the_same_rules(tmp_path):
    signals = [MILLIVOLTS, MILLIVOLTS.T, MILLIVOLTS * np.nan, None]
    rows = "".join(f"A{n},60+310;22,S{n},50\n" for n in range(len(signals)))
    (tmp_path / "metadata.csv").write_text(f"ECG_ID,AHA_Code,Patient_ID,Age\n{rows}")
    (tmp_path / "records").mkdir()
    for number, signal in enumerate(signals):
        with h5py.File(tmp_path / f"records/A{number}.h5", "w") as file:
            if signal is not None:
                file["ecg"] = signal
    sph = Sph(Folder(tmp_path), "sph")
    assert [exclusion(sph, path) for path in sph.listing()] == [None, "wrong_leads", "nan", "unreadable"]
    assert np.flatnonzero(sph.facts("records/A0").labels).tolist() == [2, 8]


def test_a_damaged_table_names_its_fix(tmp_path):
    (tmp_path / "ptbxl_database.csv").write_text("ecg_id,age\n1,50\n")
    with pytest.raises(Fault, match=r"ptbxl_database\.csv of ptbxl is damaged.*scp_codes"):
        PtbXl(Folder(tmp_path), "ptbxl")


def test_a_recording_in_another_folder_is_found_in_the_listing(tmp_path, georgia):
    (tmp_path / "SHA256SUMS.txt").write_text(
        "00 training/cpsc_2018/g1/A1.hea\n00 training/georgia/g2/E1.hea\n"
    )
    assert georgia.locate("training/georgia/g1/E1") == "training/georgia/g2/E1"


def prepare_changed(mirror, tmp_path, suffix, change):
    """`data`, from a mirror in which one file of the first recording is changed."""
    shutil.copytree(mirror, tmp_path / "mirror", copy_function=lambda file, link: Path(link).symlink_to(file))
    record = TASK.parts["sample"].records[0]
    file = tmp_path / "mirror" / TASK.sources["cpsc"].path / (record["path"] + suffix)
    content = change(file.read_bytes())
    file.unlink()
    file.write_bytes(content)
    done = cli(
        "data", FED, env={"ECG_EDGEBENCH_MIRROR": tmp_path / "mirror", "ECG_EDGEBENCH_CACHE": tmp_path}
    )
    assert done.returncode == 2
    assert not list((tmp_path / FED).iterdir())
    return record, done.stderr


def test_a_changed_pilot_recording_gives_the_file_and_both_digests(mirror, tmp_path):
    record, said = prepare_changed(mirror, tmp_path, ".mat", lambda old: old[:-1] + bytes([old[-1] ^ 1]))
    assert re.search(rf"{record['name']}.mat.*expected SHA-256 {record['digest']}.*got [0-9a-f]{{64}}", said)


def test_a_changed_diagnosis_is_caught_by_the_parts_digest(mirror, tmp_path):
    _, said = prepare_changed(mirror, tmp_path, ".hea", lambda old: old.replace(b"Dx: ", b"Dx: AF,LBBB,"))
    assert re.search("sample is not the pinned one.*so a diagnosis or a gain differs", said)


def test_full_builds_over_http_resumes_and_reports_what_differs(tmp_path):
    counts = write_mirror(tmp_path / "mirror", 100)
    (tmp_path / "mirror/challenge-2020/1.0.2/SHA256SUMS.txt").unlink()  # so that RECORDS files are read too
    archive = tmp_path / "mirror/sph/1/records.tar.gz"
    whole = archive.read_bytes()
    with serving(tmp_path / "mirror") as server:
        env = {"ECG_EDGEBENCH_MIRROR": server.url, "ECG_EDGEBENCH_CACHE": tmp_path}

        def attempt(blocked=None):
            server.requests.clear()
            server.faults = lambda path: 202 if blocked and path.endswith(blocked) else None
            done = cli("data", FED, "--cohort", "full", env=env)
            return done, {path for path, _ in server.requests if path.endswith((".mat", ".dat"))}

        failed, fetched = attempt(blocked="records.tar.gz")
        assert ("sph/1/records.tar.gz in a browser" in failed.stderr, fetched) == (True, set())
        archive.write_bytes(whole[: len(whole) // 2])
        failed, fetched = attempt()
        assert ("records.tar.gz of sph is damaged" in failed.stderr, fetched) == (True, set())
        archive.write_bytes(whole)
        failed, fetched = attempt(blocked="JS00020.mat")
        done, fetched_again = attempt()
    assert (failed.returncode, done.returncode) == (2, 0)
    assert all("WFDBRecords" in path for path in fetched_again)
    assert len(fetched) > 30
    assert "untried" in done.stderr
    assert f"sph has {counts['sph']} eligible recordings, and the paper 22425" in done.stderr
    parts = [json.loads(counted) for counted in re.findall(r"^full_[th]\w+: (.*)", done.stdout, re.MULTILINE)]
    assert parts[0]["excluded"] == EXCLUDED | {"georgia": EXCLUDED["georgia"] | {"absent": 1}}
    for site, change, count in (
        ("shaoxing", "headers_mended", 2),
        ("georgia", "padded", 1),
        ("sph", "cut", 7),
    ):
        assert sum(part["sites"][site].get(change, 0) for part in parts) == count
    metrics = judged("starter", task=FED, cohort="full", env=env)["metrics"]
    assert metrics["recordings"] + sum(metrics["training_recordings"].values()) == 100
    assert metrics["differs_from_paper"]["georgia"] == {"eligible": counts["georgia"], "paper": 6205}


def test_full_packages_with_its_own_limits_and_without_its_final_patients():
    packaged = package(TASK, "full")
    assert packaged.timeout_seconds > package(TASK).timeout_seconds
    assert [part.name for part in packaged.parts] == ["full_sample", "full_train", "full_feedback"]
    assert "ludb" not in "".join([*packaged.work.files.values(), *packaged.judge.files.values()]).lower()


def test_a_final_patient_has_no_recording_elsewhere_under_any_name():
    subjects, signals = (
        [f"p{row // 2 if row < 200 else row}" for row in range(500)],
        list(map(str, range(500))),
    )
    train, test = as_in_paper(500)
    feedback, sealed = feedback_and_sealed(subjects, signals)
    assert sorted(feedback + sealed) == test and abs(len(sealed) - 50) <= 1
    assert {subjects[row] for row in sealed}.isdisjoint(subjects[row] for row in train + feedback)
    signals[sealed[-1]], signals[sealed[-2]] = signals[train[0]], signals[feedback[0]]
    assert feedback_and_sealed(subjects, signals) == (feedback, sealed[:-2])
