"""Fetching and preparing, on a two-record task whose publisher is a server of the test's own."""

import http.server
import json
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest
import wfdb
import yaml

from ecg_edgebench.files import sha256
from ecg_edgebench.scaffold import create_task
from runtime.faults import Fault
from runtime.fetch import ATTEMPTS, Fetcher, Missing
from support import cli


class Publisher(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        server.requests.append((self.path, self.headers["Range"]))
        file, fault = server.root / self.path[1:], server.faults.get(self.path.rpartition("/")[2])
        if not file.exists():
            return self.send_error(404)
        if fault == "stall":
            server.stalled.set()
            return server.release.wait(60)
        body = {"html": b"<!DOCTYPE html><p>Sign in", "endless": bytes(1 << 20)}.get(fault, file.read_bytes())
        start = int(self.headers.get("Range", "bytes=0-")[6:-1])
        self.send_response(206 if start else 200)
        self.send_header("Content-Length", str(len(body) - start))
        self.end_headers()
        cut = fault == "always cut" or (fault == "cut once" and not start)
        return self.wfile.write(body[start : start + 100] if cut else body[start:])

    def log_message(self, *arguments):
        pass


@pytest.fixture(scope="module")
def pinned(tmp_path_factory):
    root = tmp_path_factory.mktemp("pinned")
    files = root / "mirror/tiny/1"
    files.mkdir(parents=True)
    for seed, name in enumerate("ab"):
        signal = np.random.default_rng(seed).normal(size=(3000, 2))
        wfdb.wrsamp(name, 360, ["mV"] * 2, ["MLII", "V1"], signal, fmt=["212"] * 2, write_dir=str(files))
        wfdb.wrann(name, "atr", np.array([500, 900, 1300]), ["N", "V", "A"], write_dir=str(files))
        header = files / f"{name}.hea"
        header.write_bytes(header.read_bytes().replace(b"\n", b"\r\n"))
    manifest = create_task(root / "task_repo", "tiny") / "task.yaml"
    spec = yaml.safe_load(manifest.read_text())
    source = {"title": "t", "path": "tiny/1", "url": "http://127.0.0.1:9/", "doi": "10.1/t", "licence": "CC0"}
    spec["sources"] = {"tiny": source}
    for part, name in (("train", "a"), ("hidden", "b")):
        spec["parts"][part] = {"builder": "public.data:recorded", "sources": ["tiny"], "records": [name]}
    manifest.write_text(yaml.safe_dump(spec, sort_keys=False))
    environment = {"ECG_EDGEBENCH_MIRROR": "mirror", "ECG_EDGEBENCH_CACHE": "first-cache"}
    assert "--pin" in cli("data", "tiny", cwd=root, env=environment).stderr
    assert cli("data", "tiny", "--pin", cwd=root, env=environment).returncode == 0
    return root


@pytest.fixture
def site(pinned, tmp_path):
    root = shutil.copytree(pinned, tmp_path / "site")
    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Publisher)
    vars(server).update(root=root / "mirror", faults={}, requests=[])
    server.stalled, server.release = threading.Event(), threading.Event()
    threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
    url, cache = f"http://127.0.0.1:{server.server_port}", root / "cache"

    def run(*arguments, mirror=url):
        variables = {"ECG_EDGEBENCH_MIRROR": mirror, "ECG_EDGEBENCH_CACHE": cache}
        return cli(*(arguments or ("data", "tiny")), cwd=root, env=variables)

    yield SimpleNamespace(
        root=root, files=root / "mirror/tiny/1", cache=cache, server=server, url=url, run=run
    )
    server.release.set()
    server.shutdown()
    server.server_close()


def parts(site):
    return sorted(path.name.partition("-")[0] for path in (site.cache / "tiny").iterdir())


@pytest.mark.parametrize("over_http", [True, False])
def test_one_changed_byte_names_the_file_and_both_hashes(site, over_http):
    mirror, file = site.url if over_http else site.root / "mirror", site.files / "b.dat"
    good = file.read_bytes()
    file.write_bytes(bad := bytes([good[0] ^ 1]) + good[1:])
    done = site.run(mirror=mirror)
    assert done.returncode == 2
    assert all(text in done.stderr for text in ("tiny/1/b.dat", sha256(good), sha256(bad)))
    assert "hidden" not in parts(site)
    assert not [path for path in site.cache.rglob("*") if "b.dat" in path.name or "unfinished" in path.name]
    file.write_bytes(good)
    assert site.run(mirror=mirror).returncode == 0
    assert parts(site) == ["hidden", "train"]


def test_pin_never_replaces_a_pin(site):
    pin = site.root / "task_repo/tasks/tiny/pins/hidden.json"
    before = pin.read_bytes()
    (site.files / "b.atr").write_bytes((site.files / "a.dat").read_bytes()[:20])
    assert site.run("data", "tiny", "--pin").returncode == 2
    assert pin.read_bytes() == before


@pytest.mark.parametrize("over_http", [True, False])
def test_headers_with_other_line_ends_are_accepted(site, over_http):
    for header in site.files.glob("*.hea"):
        header.write_bytes(header.read_bytes().replace(b"\r\n", b"\n"))
    assert site.run(mirror=site.url if over_http else site.root / "mirror").returncode == 0


def test_a_mirror_may_have_extra_folders_above_its_datasets(site):
    (site.root / "wget/host").mkdir(parents=True)
    (site.root / "mirror").rename(site.root / "wget/host/files")
    assert site.run(mirror=(site.root / "wget").as_uri()).returncode == 0


def test_without_a_mirror_files_come_from_the_publisher(site):
    manifest = site.root / "task_repo/tasks/tiny/task.yaml"
    manifest.write_text(manifest.read_text().replace("http://127.0.0.1:9/", f"{site.url}/tiny/1/"))
    assert site.run(mirror="").returncode == 0
    assert len(site.server.requests) == 6


def test_two_builds_at_once_share_the_work(site):
    with ThreadPoolExecutor() as pool:
        assert [done.returncode for done in pool.map(lambda _: site.run(), range(2))] == [0, 0]
    assert len(site.server.requests) == 6
    assert parts(site) == ["hidden", "train"]


def test_a_build_stopped_halfway_leaves_no_half_part(site, monkeypatch):
    site.server.faults["b.atr"] = "stall"
    monkeypatch.setenv("ECG_EDGEBENCH_MIRROR", site.url)
    monkeypatch.setenv("ECG_EDGEBENCH_CACHE", str(site.cache))
    with subprocess.Popen([sys.executable, "-m", "ecg_edgebench", "data", "tiny"], cwd=site.root) as build:
        assert site.server.stalled.wait(60)
        build.terminate()
    assert build.returncode == 2
    assert "hidden" not in parts(site)
    site.server.faults.clear()
    assert site.run().returncode == 0
    assert parts(site) == ["hidden", "train"]


def test_a_damaged_cache_is_our_fault_and_data_mends_it(site):
    site.run()
    (labels,) = site.cache.glob("tiny/hidden-*/b.labels.npy")
    labels.write_bytes(labels.read_bytes()[:-1] + b"\0")
    done = site.run("judge", "tiny", "trivial", "--json")
    assert done.returncode == 2
    assert "ecg-edgebench data" in json.loads(done.stdout)["error"]
    assert site.run().returncode == 0
    assert site.run("judge", "tiny", "trivial").returncode == 0


def test_a_builder_that_gives_other_arrays_is_refused(site):
    manifest = site.root / "task_repo/tasks/tiny/task.yaml"
    manifest.write_text(manifest.read_text().replace("first_lead: MLII", "first_lead: V1"))
    done = site.run()
    assert (done.returncode, parts(site)) == (2, [".downloads"])
    assert "The prepared part train is not the pinned one" in done.stderr


def fetch(site, monkeypatch, name="a.dat"):
    monkeypatch.setenv("ECG_EDGEBENCH_MIRROR", site.url)
    monkeypatch.setattr("time.sleep", lambda seconds: None)
    content = (site.files / "a.dat").read_bytes()
    fetcher = Fetcher({"tiny": {"path": "tiny/1"}}, site.cache, keep_partial=False)
    return fetcher.get("tiny", name, {"sha256": sha256(content), "size": len(content)})


@pytest.mark.parametrize(
    ("fault", "cause"), [("always cut", "cut off"), ("html", "a web page"), ("endless", "more than")]
)
def test_bad_downloads_get_bounded_retries(site, monkeypatch, fault, cause):
    site.server.faults["a.dat"] = fault
    with pytest.raises(Fault, match=f"a.dat in {ATTEMPTS} attempts.*{cause}"):
        fetch(site, monkeypatch)
    assert len(site.server.requests) == ATTEMPTS
    assert not [path for path in site.cache.rglob("*") if path.is_file()]


def test_a_missing_file_is_not_asked_for_again(site, monkeypatch):
    with pytest.raises(Missing, match="HTTP 404"):
        fetch(site, monkeypatch, "none.dat")
    assert len(site.server.requests) == 1


def test_a_download_that_was_cut_off_is_resumed(site, monkeypatch):
    site.server.faults["a.dat"] = "cut once"
    assert fetch(site, monkeypatch).read_bytes() == (site.files / "a.dat").read_bytes()
    assert [wanted for _, wanted in site.server.requests] == [None, "bytes=100-"]
