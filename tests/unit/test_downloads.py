"""Downloads from servers that the tests start on loopback. Waits are recorded, not slept."""

import errno
import itertools
import random
import time
from types import SimpleNamespace

import numpy as np
import pytest

from ecg_edgebench.files import sha256
from image_settings import settings_with
from loopback import down, serving
from runtime.faults import Fault, Missing
from runtime.parts import Part
from runtime.prepare import prepare
from runtime.sources import downloads, fetch, progress
from runtime.sources.fetch import Fetcher
from runtime.task_json import PartSettings, PinnedFile, SourceSettings

CONTENT = random.Random(0).randbytes(3000)
PIN = PinnedFile(sha256(CONTENT), len(CONTENT))


@pytest.fixture(autouse=True)
def waits(monkeypatch):
    slept = []
    monkeypatch.setattr(downloads, "time", SimpleNamespace(sleep=slept.append, monotonic=time.monotonic))
    monkeypatch.setattr(fetch, "configured_mirror", lambda: None)
    monkeypatch.setattr("runtime.preparing.build.configured_mirror", lambda: None)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    return slept


@pytest.fixture
def server(tmp_path):
    (tmp_path / "root").mkdir()
    for name in "abcdefgh":
        (tmp_path / "root" / name).write_bytes(CONTENT)
    with serving(tmp_path / "root") as server:
        server.downloads = tmp_path / "data/.downloads"
        yield server


def answer(server, *faults, then=None):
    queue = itertools.chain(faults, itertools.repeat(then))
    server.faults = lambda path: next(queue)


def fetcher(server, **source):
    return Fetcher({"s": SourceSettings("s/1", **{"url": server.url} | source)}, server.downloads)


def get(server, name="a", pin=PIN, **source):
    return fetcher(server, **source).get("s", name, pin).read_bytes()


def test_one_connection_serves_many_files(server):
    assert [get(server, name) for name in "abc"] == [CONTENT] * 3
    assert server.connections == 1


@pytest.mark.parametrize("status", [429, 503])
def test_it_waits_as_long_as_it_is_asked_to(server, waits, status):
    server.retry_after = "300"
    answer(server, status)
    assert (get(server), waits) == (CONTENT, [300])


def test_a_wait_beyond_the_bound_is_refused_at_once(server, waits):
    server.retry_after = "7200"
    answer(server, 429)
    with pytest.raises(Fault, match="a wait of 120 min"):
        get(server)
    assert not waits


def test_it_backs_off_through_a_minutes_outage(server, waits):
    server.faults = lambda path: "away" if sum(waits) < 60 else None
    assert get(server) == CONTENT
    assert waits[0] < 1 < waits[-1]
    assert len(server.requests) < 15


def test_it_gives_up_after_the_stated_time_without_progress(server, waits):
    answer(server, then=500)
    with pytest.raises(Fault, match=r"/a: HTTP 500. Gave up after 1[23]\d s.*ECG_EDGEBENCH_MIRROR"):
        get(server)
    assert 115 < sum(waits) < 135
    assert not [path for path in server.downloads.rglob("*") if path.is_file()]


@pytest.mark.parametrize("pin", [PIN, None])
def test_it_resumes_for_as_long_as_there_is_progress(server, waits, pin):
    server.cut_after = 100
    answer(server, then="cut")
    assert (get(server, pin=pin), waits) == (CONTENT, [])
    assert [wanted for _, wanted in server.requests] == [
        None,
        *(f"bytes={n}-" for n in range(100, 3000, 100)),
    ]


@pytest.mark.parametrize("left", [b"another file's start", CONTENT + b"too long"])
def test_a_wrong_piece_from_an_earlier_run_is_dropped(server, left):
    (server.downloads / "s/1").mkdir(parents=True)
    (server.downloads / "s/1/partial-a").write_bytes(left)
    assert get(server) == CONTENT


@pytest.mark.parametrize("faults", [["gzip"], ["cut", "gzip"], ["moved"]])
def test_encoding_and_redirects_do_not_change_the_file(server, faults):
    answer(server, *faults)
    assert get(server, pin=None) == CONTENT


@pytest.mark.parametrize("fault", [202, 204, 403, "html"])
def test_a_source_that_blocks_scripts_says_which_file_to_put_where(server, fault):
    answer(server, then=fault)
    with pytest.raises(Fault, match=f"Download {server.url}/a in a browser, save it as .*/.downloads/s/1/a "):
        get(server, pin=None)
    (server.downloads / "s/1/a").write_bytes(CONTENT)
    assert (get(server), len(server.requests)) == (CONTENT, 1)


def test_an_endless_file_is_cut_short(server):
    answer(server, then="endless")
    with pytest.raises(Fault, match="more than 10096 bytes"):
        get(server)
    assert not [path for path in server.downloads.rglob("*") if path.is_file()]


def test_a_missing_file_is_not_asked_for_again(server, waits):
    with down() as second, pytest.raises(Missing, match="HTTP 404"):
        get(server, "none", fallback=second)
    assert (len(server.requests), waits) == (1, [])


def test_the_second_source_serves_when_the_first_is_down(server, waits, monkeypatch):
    with down() as first:
        monkeypatch.setattr(fetch, "SECOND_COPIES", {f"{first}/files/": f"{server.url}/"})
        assert (get(server, url=f"{first}/files/"), waits) == (CONTENT, [])


def test_physionets_second_copy_follows_from_the_url():
    copy = fetch._second_copy("https://physionet.org/files/mitdb/1.0.0/")
    assert copy == "https://physionet-open.s3.amazonaws.com/mitdb/1.0.0/"


@pytest.mark.parametrize("fault", [503, 403, 404, "away", "endless"])
def test_the_source_that_served_is_asked_first_from_then_on(server, fault):
    answer(server, then=fault)
    with serving(server.root) as second:
        both = fetcher(server, fallback=second.url)
        assert [both.get("s", name, PIN).read_bytes() for name in "abc"] == [CONTENT] * 3
    assert (len(server.requests), len(second.requests)) == (1, 3)


def test_a_slow_source_gives_way_and_a_copy_that_lacks_the_file_gives_way_again(
    server, tmp_path, monkeypatch
):
    monkeypatch.setattr(downloads, "SLOW_SECONDS", 1e-9)
    server.cut_after = 100
    answer(server, "cut")
    with serving(tmp_path / "nothing") as second:
        assert get(server, fallback=second.url) == CONTENT
    assert (second.requests, len(server.requests)) == ([("/a", "bytes=100-")], 2)


def test_a_proxy_from_the_environment_is_used(server, monkeypatch):
    monkeypatch.setenv("http_proxy", server.url)
    monkeypatch.setenv("no_proxy", "")
    with down() as publisher:
        assert get(server, url=publisher) == CONTENT
    assert server.requests == [(f"{publisher}/a", None)]


def test_progress_counts_each_byte_once_however_often_a_download_starts_again(server):
    server.cut_after = 100
    answer(server, "cut", "cut", "gzip")
    with progress.byte_meter("train") as meter:
        fetcher(server).get("s", "a", PIN, meter)
        assert (meter.n, meter.total) == (3000, 3000)


def copy_files(build):
    for file in build.options["files"]:
        build.save(file, np.fromfile(build.fetch(build.sources[0], file), np.uint8))


def settings_for(server, second=None):
    """Two parts, each with a source of its own."""
    sources = {
        "one": SourceSettings("one/1", server.url),
        "two": SourceSettings("two/1", second or server.url),
    }
    builder, options = f"{__name__}:copy_files", {"files": list("abcdefgh")}
    parts = {name: PartSettings(name, builder, [name], [{"name": "a"}], options) for name in sources}
    return settings_with(parts, sources)


def test_every_source_is_tried_before_the_long_work(server):
    with down() as second, pytest.raises(Fault, match="Gave up"):
        prepare(settings_for(server, second), server.downloads.parent, ["one", "two"])
    assert len(server.requests) == 1


def test_the_downloads_of_an_unfinished_part_outlive_another_parts_success(server):
    settings, data = settings_for(server), server.downloads.parent
    server.faults = lambda path: 403 if path == "/h" else None
    with pytest.raises(Fault):
        prepare(settings, data, ["one"])
    answer(server)
    prepare(settings, data, ["two"])
    assert sorted(path.name for path in server.downloads.glob("*/1/*")) == list("abcdefg")
    server.requests.clear()
    prepare(settings, data, ["one"])
    assert [path for path, _ in server.requests] == ["/a.hea", "/h"]
    assert sorted(path.name for path in data.iterdir()) == ["one", "two"]


def test_a_blocked_file_can_be_put_in_place_and_finished_parts_leave_nothing(server):
    with serving(server.root, lambda path: 202 if path == "/a" else None) as second:
        settings, data = settings_for(server, second.url), server.downloads.parent
        with pytest.raises(Fault, match=r"save it as .*two/1/a "):
            prepare(settings, data, ["one", "two"])
        (server.downloads / "two/1/a").write_bytes(CONTENT)
        prepare(settings, data, ["two"])
    assert sorted(path.name for path in data.iterdir()) == ["one", "two"]


def test_a_full_disk_is_named_and_nothing_is_left(server):
    data = server.downloads.parent
    (server.downloads / "one/1").mkdir(parents=True)
    (server.downloads / "one/1/partial-c").symlink_to("/dev/full")
    with pytest.raises(Fault, match=f"The disk that holds {data} is full"):
        prepare(settings_for(server), data, ["one"])
    assert not list(data.iterdir())


def test_a_mirror_is_written_whole_even_for_prepared_parts(server, tmp_path, monkeypatch):
    settings, data, mirror = settings_for(server), server.downloads.parent, tmp_path / "mirror"
    prepare(settings, data, ["one"])

    def fill_the_disk(source, target):
        target.write_bytes(b"half")
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(Fault, match=f"The disk that holds {mirror}"):
        patch.setattr("shutil.copyfile", fill_the_disk)
        prepare(settings, data, ["one"], mirror)
    assert not list(mirror.glob("one/1/*"))
    prepare(settings, data, ["one"], mirror)
    assert {path.name: path.read_bytes() for path in mirror.glob("*/1/*")} == dict.fromkeys(
        "abcdefgh", CONTENT
    )
    assert Part(data / "one").load("a").tobytes() == CONTENT
