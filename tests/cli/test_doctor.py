import collections
import importlib.metadata
import json
import shutil
from types import SimpleNamespace

import pytest
import yaml

from ecg_edgebench import releases
from ecg_edgebench.cli import diagnosis
from ecg_edgebench.containers import engine
from ecg_edgebench.delivery import generated
from ecg_edgebench.errors import CannotDo
from ecg_edgebench.judging import data
from ecg_edgebench.paths import Repo
from machines import NO_MEMORY_FIGURES, NO_SECCOMP, inject
from support import FED, MITBIH, ROOT, cli, copy_task, judged, load, replace_in

REPO = Repo(ROOT / "task_repo")


@pytest.fixture(autouse=True)
def bare_machine(tmp_path, monkeypatch):
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/no.sock")
    monkeypatch.setenv("ECG_EDGEBENCH_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("ECG_EDGEBENCH_MIRROR", "")


def by_id(found):
    found = found if isinstance(found, dict) else found.as_json()
    assert all(bool(check["fix"]) == (check["status"] != "ok") for check in found["checks"])
    assert found["ok"] == all(check["status"] != "missing" for check in found["checks"])
    return {check["id"]: check for check in found["checks"]}


def examined(*arguments, code=0, **options):
    done = cli("doctor", "--json", *arguments, **options)
    assert done.returncode == code, done.stdout + done.stderr
    return by_id(json.loads(done.stdout))


def test_no_docker_and_no_data_are_warnings_with_fixes(tmp_path):
    checks = examined()
    assert {"python", "docker", "sforge", "libraries", "confinement", "disk", f"data.{FED}"} < set(checks)
    assert checks["docker"]["status"] == checks[f"data.{MITBIH}"]["status"] == "warning"
    assert f"ecg-edgebench data {MITBIH}" in checks[f"data.{MITBIH}"]["fix"]
    assert checks["sforge"]["message"] == f"SForge {importlib.metadata.version('sforge')}"
    assert "Fix: Start Docker" in cli("doctor").stdout
    assert not (tmp_path / "cache").exists()


@pytest.mark.docker
def test_a_running_docker_is_named(docker_client, monkeypatch):
    monkeypatch.undo()
    assert examined()["docker"]["message"] == f"Docker {docker_client.version()['Version']}"


def test_prepared_data_is_found(tmp_path):
    manifest = copy_task(tmp_path) / "task.yaml"
    spec = yaml.safe_load(manifest.read_text())
    spec["cohorts"]["official"] = spec["cohorts"]["smoke"]
    manifest.write_text(yaml.safe_dump(spec, sort_keys=False))
    task = load(MITBIH, tmp_path / "task_repo")
    data.prepare(task, task.cohort("official"))
    assert examined("--task-repo", tmp_path)[f"data.{MITBIH}"]["status"] == "ok"


def test_confinement_is_what_judge_applies():
    held, _, lacking = examined()["confinement"]["message"].partition("Not by")
    isolation = judged("trivial")["isolation"]
    del isolation["environment"]  # never lacking
    assert all(name in (held if applied else lacking) for name, applied in isolation.items())


@pytest.mark.parametrize(
    ("module", "fault", "guard", "way_on"),
    [
        ("guards", NO_SECCOMP, "seccomp", "--platform linux/arm64"),
        ("guards", "sys.modules['pyseccomp'] = None", "seccomp", "apt install libseccomp2"),
        ("processes", NO_MEMORY_FIGURES, "limits", "memory and processes cannot fire"),
    ],
    ids=["emulation", "no library", "no figures"],
)
def test_a_guard_that_fails_is_named_with_its_cause(tmp_path, module, fault, guard, way_on):
    copy_task(tmp_path)
    inject(tmp_path / "task_repo", module, fault)
    check = by_id(diagnosis.examine(Repo(tmp_path / "task_repo")))["confinement"]
    assert guard in check["message"].partition("Not by")[2] and way_on in check["fix"]


def test_a_docker_that_would_emulate_the_delivery_is_found(tmp_path, monkeypatch):
    daemon = SimpleNamespace(version=lambda: {"Version": "28", "Arch": "arm64"}, close=lambda: None)
    monkeypatch.setattr(engine, "connect", lambda: daemon)
    monkeypatch.chdir(tmp_path)
    assert "generate --platform linux/arm64" in diagnosis._docker().fix
    generated.write(tmp_path, generated.render([load(MITBIH)], {}, "linux/arm64"))
    assert diagnosis._docker().status == "ok"


def test_what_judge_needs_gives_exit_1(tmp_path):
    (tmp_path / "file").write_text("")
    broken = {"ECG_EDGEBENCH_CACHE": tmp_path / "file/cache", "ECG_EDGEBENCH_MIRROR": tmp_path / "nowhere"}
    replace_in(copy_task(tmp_path) / "task.yaml", "version:", "verson:")
    shutil.rmtree(copy_task(tmp_path, FED) / "pins")
    checks = examined("--task-repo", tmp_path, code=1, env=broken)
    missing = {name for name, check in checks.items() if check["status"] == "missing"}
    assert missing == {"disk", "mirror", f"data.{MITBIH}", f"data.{FED}"}
    assert "verson" in checks[f"data.{MITBIH}"]["message"] and "--pin" in checks[f"data.{FED}"]["fix"]


@pytest.mark.parametrize(("gib", "status"), [(0.2, "missing"), (3, "warning"), (50, "ok")])
def test_disk(monkeypatch, gib, status):
    usage = collections.namedtuple("usage", "free")(gib * 2**30)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: usage)
    assert by_id(diagnosis.examine(REPO))["disk"]["status"] == status


def test_real_runs_are_steered_to_the_newer_sforge(sforge_pin):
    check = examined(env={"PYTHONPATH": sforge_pin})["sforge"]
    assert (check["status"], "sforge==1.1.0" in check["fix"]) == ("warning", True)


def test_other_versions_and_absent_packages(monkeypatch):
    def version(name):
        if name == "jax":
            raise importlib.metadata.PackageNotFoundError(name)
        return "0.1"

    def locate():
        raise CannotDo("absent")

    monkeypatch.setattr(importlib.metadata, "version", version)
    monkeypatch.setattr(releases, "locate", locate)
    monkeypatch.setattr(diagnosis, "IMAGE_PYTHON", (3, 0))
    checks = by_id(diagnosis.examine(REPO))
    assert "jax is not installed" in checks["libraries"]["message"]
    assert "numpy is 0.1" in checks["libraries"]["message"] and "jax==" in checks["libraries"]["fix"]
    assert "pip install sforge==" in checks["sforge"]["fix"]
    assert checks["python"]["status"] == "warning"
