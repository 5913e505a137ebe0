import contextlib
import gzip
import io
import resource
import tarfile
import tempfile
import zipfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ecg_edgebench.archive import BadArchive, unpack
from support import judged

LIMIT, FILES = 1 << 16, 20
NAMES = st.lists(st.sampled_from(["a", "b", "..", ".", "", "é", "c\\d", " "]), min_size=1, max_size=4).map(
    "/".join
)


def as_tar(files, kind=tarfile.REGTYPE):
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w:gz") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size, member.type, member.linkname = len(content), kind, "/etc/passwd"
            archive.addfile(member, io.BytesIO(content))
    return buffer.getvalue()


def as_zip(files, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", method) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def unpacked(data):
    """Whatever the outcome, only regular files may appear, inside the target and within the limit."""
    with tempfile.TemporaryDirectory() as scratch:
        target = Path(scratch, "1/2/3/4/5")
        target.mkdir(parents=True)
        try:
            unpack(io.BytesIO(data), target, LIMIT, FILES)
        finally:
            made = [path for path in Path(scratch).rglob("*") if path.is_symlink() or not path.is_dir()]
            assert all(
                path.is_relative_to(target) and path.is_file() and not path.is_symlink() for path in made
            )
            assert sum(path.stat().st_size for path in made) <= LIMIT
        return {path.relative_to(target).as_posix(): path.read_bytes() for path in made}


@given(st.dictionaries(st.from_regex(r"(d/){0,2}f[a-zé ]{0,4}", fullmatch=True), st.binary(), max_size=5))
def test_files_come_out_as_they_went_in(files):
    assert unpacked(as_tar(files)) == unpacked(as_zip(files)) == files


@given(
    st.dictionaries(NAMES.filter(bool), st.binary(max_size=9), max_size=4), st.sampled_from([as_tar, as_zip])
)
def test_no_name_leads_outside(files, pack):
    with contextlib.suppress(BadArchive):
        assert set(unpacked(pack(files)).values()) <= set(files.values())


@given(
    st.lists(st.tuples(st.integers(2, 999), st.integers(0, 255)), max_size=4),
    st.sampled_from([as_tar, as_zip]),
)
def test_damage_is_refused_or_leaves_the_content_whole(changes, pack):
    data = bytearray(pack({"solution/model.py": b"pass" * 99}))
    for at, value in changes:
        data[at % len(data)] = value
    with contextlib.suppress(BadArchive):
        assert set(unpacked(bytes(data)).values()) <= {b"pass" * 99}


def huge_name():
    member = tarfile.TarInfo("x")
    member.type, member.size = tarfile.GNUTYPE_LONGNAME, 1 << 32
    return gzip.compress(member.tobuf(tarfile.GNU_FORMAT) + bytes(1 << 20))


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        *(
            (as_tar({"a": b""}, kind), "link or special")
            for kind in (tarfile.SYMTYPE, tarfile.LNKTYPE, tarfile.FIFOTYPE)
        ),
        (as_tar({"solution/../x": b""}), "leads outside"),
        (as_zip({"/etc/x": b""}), "leads outside"),
        (as_tar({"a": bytes(LIMIT + 1)}), "more than 64 KiB"),
        (as_zip({str(n): b"" for n in range(FILES + 1)}), "more than 20 files"),
        (as_zip({"a": b""}, zipfile.ZIP_BZIP2), "oddly compressed"),
        (as_tar({"a": b"x" * 999})[:-12], "damaged"),
        (huge_name(), "headers is too large"),
        (b"", "damaged"),
    ],
    ids=range(11),
)
def test_bad_archives_are_refused_with_the_cause(data, cause):
    with pytest.raises(BadArchive, match=cause):
        unpacked(data)


def test_an_archive_bomb_is_refused_under_a_memory_cap(tmp_path):
    member, bomb = tarfile.TarInfo("solution/model.py"), tmp_path / "bomb.tar.gz"
    member.size = 4 << 30
    bomb.write_bytes(gzip.compress(member.tobuf()) + gzip.compress(bytes(1 << 20)) * 4096)
    result = judged(
        bomb,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (512 << 20,) * 2),
        env={"OPENBLAS_NUM_THREADS": 1},
    )
    assert not result["valid"]
    assert "unpacks to more than" in result["summary"]
