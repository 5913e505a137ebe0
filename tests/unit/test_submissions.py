"""What a submission is, whichever way it comes."""

import gzip
import io
import subprocess
import tarfile
import tempfile
import zipfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sforge.harness.run_evaluation import _filter_archive_files

from ecg_edgebench.analysis.compare import with_seeds
from ecg_edgebench.delivery.sforge1 import SUBMIT_EXCLUDE
from ecg_edgebench.judging.submissions import Submission, is_marked, pack, read_submission
from ecg_edgebench.task.spec import LimitKeys
from runtime.faults import Rejected
from runtime.running.submission import folder_members, select, write_files
from support import MITBIH, load

TASK = load(MITBIH)
LIMITS = LimitKeys(submission_kib=64, submission_files=20)
SOURCE_ONLY = LIMITS.model_copy(update={"source_only": True})
MODEL = {"model.py": b"pass"}
NAMES = st.lists(st.sampled_from(["a", "b", "..", ".", "", "é", "c\\d", " "]), min_size=1, max_size=4).map(
    "/".join
)


def as_tar(files):
    """A value is a file's content, or a link's kind and target."""
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w:gz") as archive:
        for name, content in files.items() if isinstance(files, dict) else files:
            member = tarfile.TarInfo(name)
            if isinstance(content, tuple):
                (member.type, member.linkname), content = content, b""
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return buffer.getvalue()


def as_zip(files, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", method) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def read(data, limits=LIMITS):
    with tempfile.NamedTemporaryFile() as file:
        Path(file.name).write_bytes(data)
        return read_submission(TASK, file.name, limits)


def in_the_judge(folder, limits):
    """What the judge's image makes of its `solution/`."""
    with tempfile.TemporaryDirectory() as copy:
        try:
            write_files(select(folder_members(folder), limits), Path(copy))
        except Rejected as rejected:
            return {}, rejected.detail.replace("solution/", "")
        return {str(f.relative_to(copy)): f.read_bytes() for f in Path(copy).rglob("*") if f.is_file()}, None


def under_sforge(data, limits):
    """SForge's own filter and its two `tar` commands, then the judge. None if SForge runs no judge."""
    with tempfile.TemporaryDirectory() as scratch:
        cwd = Path(scratch, "cwd")
        (cwd / "solution").mkdir(parents=True)
        Path(scratch, "s.tar.gz").write_bytes(data)
        options = {"cwd": cwd, "capture_output": True, "text": True}
        listed = subprocess.run(["tar", "--quoting-style=literal", "-tzf", "../s.tar.gz"], **options).stdout
        allowed = _filter_archive_files(listed.splitlines(), ["solution"], SUBMIT_EXCLUDE)
        Path(scratch, "allowed").write_text("\n".join(allowed) + "\n")
        if (
            allowed
            and subprocess.run(["tar", "xzf", "../s.tar.gz", "-T", "../allowed"], **options).returncode
        ):
            return None
        return in_the_judge(cwd / "solution", limits)


FOLDERS = ["solution/"] * 8 + [
    "solution/sub/",
    "solution/.git/",
    "solution/__pycache__/",
    "./solution/",
    "",
    "x/",
]
LEAVES = [
    "model.py",
    "Model.py",
    "a.py",
    ".weights",
    "w.bin",
    "old.pyc",
    ".gitignore",
    "FINAL",
    "a.py ",
    "a.py~",
]
PATHS = st.tuples(st.sampled_from(FOLDERS), st.sampled_from(LEAVES)).map("".join)
LINKS = st.tuples(st.sampled_from([tarfile.LNKTYPE] * 3 + [tarfile.SYMTYPE]), st.just("solution/model.py"))
CONTENTS = st.binary(max_size=3) | st.binary(max_size=3) | st.just("x = 1".encode("utf-16")) | LINKS


@pytest.mark.sweep
@settings(max_examples=250)
@given(
    st.lists(st.tuples(PATHS, CONTENTS), max_size=5), st.booleans(), st.sampled_from([LIMITS, SOURCE_ONLY])
)
def test_any_archive_gives_the_same_files_or_the_same_refusal_everywhere(members, with_model, limits):
    data = as_tar([("solution/model.py", b"pass")] * with_model + members)
    found = read(data, limits)
    outcome = found.files, found.refusal and found.refusal.replace("solution/", "")
    under = under_sforge(data, limits)
    # SForge finds no solution outside `solution/`, and selects no such round. On the host it serves.
    if under and (with_model or under[0]):
        assert under == outcome
    if found.files:
        with tempfile.TemporaryDirectory() as folder:  # as `judge`, `compare` and `audit` hand it on
            for name, content in found.files.items():
                Path(folder, name).parent.mkdir(exist_ok=True)
                Path(folder, name).write_bytes(content)
            assert in_the_judge(Path(folder), limits) == outcome
            assert read_submission(TASK, folder, limits).sha256 == found.sha256
        assert under_sforge(pack(found.files), limits) == outcome  # as `leaderboard --backend` does
        assert [each.files for each in with_seeds(found, 3)] == [found.files]


def test_hard_links_and_dot_files_come_through_and_clutter_does_not():
    link = (tarfile.LNKTYPE, "solution/.weights")
    files = {
        "model.py": b"m",
        ".weights": b"w",
        "twin": link,
        "x.pyc": b"",
        ".ruff_cache/x": b"",
        "FINAL": b"",
    }
    data = as_tar({f"solution/{name}": content for name, content in files.items()})
    assert read(data).files == {".weights": b"w", "model.py": b"m", "twin": b"w"}


def test_clutter_and_the_mark_do_not_spoil_a_source_only_submission(tmp_path):
    clutter = dict.fromkeys([".gitignore", ".ruff_cache/0.1/x", ".weights", "FINAL", "model.py~"], b"x")
    assert read(pack(MODEL | clutter), SOURCE_ONLY).files == MODEL
    assert "source only" in read(pack(MODEL | {"w.npy": b""}), SOURCE_ONLY).refusal
    for files, marked in ((MODEL | clutter, True), (MODEL | {"sub/FINAL": b""}, False)):
        (tmp_path / "s.tar.gz").write_bytes(pack(files))
        assert is_marked(tmp_path / "s.tar.gz", LIMITS) == marked


def test_a_large_cache_in_an_archive_is_passed_over():
    assert read(pack(MODEL | {".mypy_cache/big": bytes(20 << 20)})).files == MODEL


@pytest.mark.parametrize(
    "line", ["SEED = 7", "SEED: int = 7", "SEED=7  # note", "\ufeffSEED: Final[int] = 1_000"]
)
def test_each_way_to_write_a_seed_is_varied(line):
    variants = with_seeds(Submission("", {"model.py": line.encode(), ".weights": b"SEED = 7"}), 3)
    for seed, variant in enumerate(variants):
        exec(compile(variant.files["model.py"], "", "exec"), names := {"Final": list})
        assert (names["SEED"], variant.files[".weights"], len(variants)) == (seed, b"SEED = 7", 3)


@given(st.dictionaries(st.from_regex(r"(d/){0,2}f[a-zé]{0,4}", fullmatch=True), st.binary(), max_size=5))
def test_files_come_out_as_they_went_in(files):
    assert read(as_tar(files | MODEL)).files == read(as_zip(files | MODEL)).files == files | MODEL


@given(
    st.dictionaries(NAMES.filter(bool), st.binary(max_size=9), max_size=4), st.sampled_from([as_tar, as_zip])
)
def test_no_name_leads_outside(files, make):
    for name in read(make(files | MODEL)).files:
        assert Path("/top", name).resolve().parents[-2] == Path("/top")


@given(
    st.lists(st.tuples(st.integers(2, 999), st.integers(0, 255)), max_size=4),
    st.sampled_from([as_tar, as_zip]),
)
def test_damage_is_refused_or_leaves_the_content_whole(changes, make):
    data = bytearray(make({"solution/model.py": b"pass" * 99}))
    for at, value in changes:
        data[at % len(data)] = value
    assert set(read(bytes(data)).files.values()) <= {b"pass" * 99}


def huge_name():
    member = tarfile.TarInfo("x")
    member.type, member.size = tarfile.GNUTYPE_LONGNAME, 1 << 32
    return gzip.compress(member.tobuf(tarfile.GNU_FORMAT) + bytes(1 << 20))


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        *(
            (as_tar({"a": (kind, "/etc/passwd")}), "link or special")
            for kind in (tarfile.SYMTYPE, tarfile.LNKTYPE, tarfile.FIFOTYPE)
        ),
        (as_tar({"solution/../x": b""}), "leads outside"),
        (as_zip({"/etc/x": b""}), "leads outside"),
        (as_tar({"a": bytes(65 << 10)}), "more than 64 KiB"),
        (as_zip({str(n): b"" for n in range(21)}), "more than 20 files"),
        (as_zip({"a": b""}, zipfile.ZIP_BZIP2), "oddly compressed"),
        (as_tar({"a": b"x" * 999})[:-12], "damaged"),
        (huge_name(), "headers is too large"),
        (b"", "damaged"),
        (as_tar({".git": (tarfile.SYMTYPE, "."), ".git/model.py": b""}), "below a link"),
        (as_tar(MODEL | {"a": b"", "a/b": b""}), "both a file and a folder"),
    ],
    ids=range(13),
)
def test_bad_archives_are_refused_with_the_cause(data, cause):
    assert cause in read(data).refusal
