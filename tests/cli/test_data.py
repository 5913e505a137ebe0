"""Fetching and preparing, on a two-record task whose publisher is a server of the test's own."""

import json
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest
import wfdb
import yaml

from ecg_edgebench.files import sha256, write_tree
from ecg_edgebench.task.bundles import package
from ecg_edgebench.task.scaffold import create_task
from loopback import serving
from support import FED, MITBIH, cli, judged, load, thorough, write_model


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
    del spec["cohorts"]["official"]["workspace"]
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
    cache = root / "cache"
    with serving(root / "mirror") as server:

        def run(*arguments, mirror=server.url):
            variables = {"ECG_EDGEBENCH_MIRROR": mirror, "ECG_EDGEBENCH_CACHE": cache}
            return cli(*(arguments or ("data", "tiny")), cwd=root, env=variables)

        files = root / "mirror/tiny/1"
        yield SimpleNamespace(root=root, files=files, cache=cache, server=server, url=server.url, run=run)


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
    site.server.faults = lambda path: "stall" if path.endswith("b.dat") else None
    monkeypatch.setenv("ECG_EDGEBENCH_MIRROR", site.url)
    monkeypatch.setenv("ECG_EDGEBENCH_CACHE", str(site.cache))
    with subprocess.Popen([sys.executable, "-m", "ecg_edgebench", "data", "tiny"], cwd=site.root) as build:
        assert site.server.stalled.wait(60)
        build.terminate()
        build.wait(20)
    assert build.returncode == 2
    assert "hidden" not in parts(site)
    site.server.faults = lambda path: None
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


def test_both_parts_get_through_a_server_that_fails_now_and_then(site):
    faults = iter([429, None, "cut", 503, None, "away", "cut", "gzip"])
    site.server.faults, site.server.retry_after = lambda path: next(faults, None), "0"
    assert site.run().returncode == 0
    assert parts(site) == ["hidden", "train"]


def test_reordered_classes_never_meet_labels_that_were_stored_in_the_old_order(site):
    def trivial(cohort):
        return site.run("judge", "tiny", "trivial", "--cohort", cohort)

    assert trivial("official").returncode == 0
    score = trivial("smoke").stdout.splitlines()[1]
    manifest = site.root / "task_repo/tasks/tiny/task.yaml"
    spec = yaml.safe_load(manifest.read_text())
    spec["protocol"]["classes"] = dict(reversed(spec["protocol"]["classes"].items()))
    manifest.write_text(yaml.safe_dump(spec, sort_keys=False))
    assert trivial("smoke").stdout.splitlines()[1] == score
    refused = trivial("official")
    assert refused.returncode == 2 and "pin" in refused.stderr


def test_the_templates_reference_takes_a_record_with_one_lead(site):
    signal = np.random.default_rng(0).normal(size=(3000, 1))
    wfdb.wrsamp("b", 128.5, ["uV"], ["mlii"], signal, fmt=["24"], write_dir=str(site.files))
    (site.root / "task_repo/tasks/tiny/pins/hidden.json").unlink()
    assert site.run("data", "tiny", "--pin").returncode == 0
    assert site.run("judge", "tiny", "reference").returncode == 0


def test_a_submission_may_change_a_record_in_place(tmp_path):
    source = """
    def fit(train):
        for record in train:
            record.signal -= record.signal.mean(0)
    def predict(model, record):
        record.signal -= record.signal.mean(0)
        assert abs(record.signal.mean(0)).max() < 1e-4
        return ["N"] * len(record.beats)
    """
    assert judged(write_model(tmp_path, source))["valid"]


@pytest.mark.parametrize(("task", "files"), [(MITBIH, 132), *thorough((FED, None))])
def test_a_written_mirror_alone_prepares_an_images_data(mirror, tmp_path, task, files):
    write_tree(tmp_path, package(load(task)).judge.files)

    def prepare(source, *arguments):
        command = [sys.executable, "-m", "runtime.prepare", *arguments]
        subprocess.run(command, cwd=tmp_path, env=os.environ | {"ECG_EDGEBENCH_MIRROR": source}, check=True)
        return {
            part.name: (part / "manifest.json").read_text() for part in (tmp_path / arguments[0]).iterdir()
        }

    first = prepare(str(mirror), "first", "--write-mirror", "written")
    written = [path for path in (tmp_path / "written").rglob("*") if path.is_file()]
    with serving(tmp_path / "written") as server:
        assert prepare(server.url, "second") == first  # and no folder of raw files is left
    assert len(server.requests) == len(written) == (files or len(written))


def test_a_mirror_written_by_data_serves_alone(site):
    assert site.run("data", "tiny", "--write-mirror", "written").returncode == 0
    written = {file.name: file.read_bytes() for file in (site.root / "written/tiny/1").iterdir()}
    assert written == {file.name: file.read_bytes() for file in site.files.iterdir()}
    shutil.rmtree(site.cache)
    shutil.rmtree(site.files)
    assert site.run(mirror="written").returncode == 0


def test_what_pin_has_downloaded_is_not_downloaded_again(site):
    shutil.rmtree(site.root / "task_repo/tasks/tiny/pins")
    assert site.run("data", "tiny", "--pin").stderr.count("Preparing hidden") == 1
    shutil.rmtree(site.files)
    assert site.run("judge", "tiny", "trivial").returncode == 0
