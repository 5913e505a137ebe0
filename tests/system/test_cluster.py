"""The way to a cluster: a real registry on the loopback, and a `kubectl` that only notes what it is asked."""

import contextlib
import io
import json
import os
import secrets
import shutil
import socket
import subprocess
import tarfile
from pathlib import PurePosixPath

import pytest
from sforge.harness.backend.k8s_backend import K8sBackend, K8sPodHandle
from sforge.harness.config import SForgeConfig

from ecg_edgebench.containers import engine
from ecg_edgebench.errors import CannotDo
from ecg_edgebench.harness import cluster
from ecg_edgebench.harness.judge_only import ThroughSForge, judge_only_spec
from ecg_edgebench.judging.judge import judge_once
from ecg_edgebench.judging.submissions import require_solution
from ecg_edgebench.task.bundles import judge_only
from launching import within

CONFIG = SForgeConfig(k8s_image_registry="127.0.0.1:1")


@pytest.fixture(autouse=True)
def asked(tmp_path, monkeypatch):
    """What `kubectl` got: its arguments, and the manifests."""
    script = f'echo "$@" >> {tmp_path}/arguments\n[ "$3" != apply ] || (cat; echo) >> {tmp_path}/manifests'
    (tmp_path / "kubectl").write_text(f"#!/bin/sh\n{script}\n")
    (tmp_path / "kubectl").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    return lambda name: (tmp_path / name).read_text().splitlines()


def test_the_pods_and_policies_of_long_task_ids_stay_apart(asked):
    backend, task = cluster.connect(CONFIG), "a_task_whose_id_is_longer_than_sforge_leaves_room_for"
    names = [f"ecg-edgebench.judge.{task}--final.{job}" for job in ("0a1b2c3d4e5f", "0a1b2c3d4e50")]
    names += [f"sforge.run.{task}_{number}.one-run" for number in (1, 2)]
    for name in names:
        pod = backend.create_container("image:tag", name)
        backend.confine(pod, "192.0.2.1", [1, 2])
    made = [json.loads(line)["metadata"]["name"] for line in asked("manifests")]
    assert len(set(made)) == 4 and made[::2] == made[1::2] and max(map(len, made)) <= 63
    (allowed,) = json.loads(asked("manifests")[1])["spec"]["egress"]  # and no rule for port 53
    assert allowed["to"] == [{"ipBlock": {"cidr": "192.0.2.1/32"}}] and len(allowed["ports"]) == 2
    backend.remove_container_by_name(names[0])
    assert f"delete pod {made[0]} " in asked("arguments")[-1]
    assert "delete networkpolicy" not in "".join(asked("arguments"))  # this kubectl still finds the pod
    theirs = K8sBackend(image_registry=CONFIG.k8s_image_registry)
    assert len({theirs.create_container("image:tag", name).name for name in names}) == 2


def test_a_cluster_is_as_large_as_its_nodes_that_take_pods(tmp_path):
    def node(cpu, memory, *effects):
        taints = [{"effect": effect} for effect in effects]
        return {"spec": {"taints": taints}, "status": {"allocatable": {"cpu": cpu, "memory": memory}}}

    nodes = [
        node("7500m", "33554432Ki"),
        node("16", "64Gi", "PreferNoSchedule"),
        node("4", "8G", "NoSchedule"),
    ]
    backend = cluster.connect(CONFIG)
    (tmp_path / "kubectl").write_text(f"#!/bin/sh\necho '{json.dumps({'items': nodes})}'\n")
    assert backend.size() == (23.5, 96)
    (tmp_path / "kubectl").write_text("#!/bin/sh\nexit 1\n")
    assert backend.size() is None


def test_the_key_is_in_no_argument_of_kubectl(asked):
    backend, variables = cluster.connect(CONFIG), {"OPENAI_API_KEY": "made-up-key"}
    pod = backend.create_container("image:tag", "agent", environment=variables)
    backend.exec_run_with_timeout(pod, ["codex", "exec"], timeout=60, environment=variables)
    assert "codex exec" in asked("arguments")[-1] and "made-up-key" not in "".join(asked("arguments"))
    assert "made-up-key" in asked("manifests")[0]


@pytest.mark.docker
def test_an_upload_lands_where_the_pods_user_cannot_write_or_fails_aloud(docker_client, base_image, tmp_path):
    backend, target = cluster.connect(CONFIG), PurePosixPath("/usr/local/new/sforge-submit")
    (file := tmp_path / "file").write_text("uploaded")
    with engine.idle(docker_client, base_image, user="agent", network_mode="none") as container:
        (tmp_path / "kubectl").write_text(f'#!/bin/sh\nshift 8\nexec docker exec -i {container.id} "$@"\n')
        pod = K8sPodHandle("pod", "default")
        K8sBackend.copy_to_container(backend, pod, file, target)
        assert engine.execute(container, ["cat", str(target)])[0] != 0
        backend.copy_to_container(pod, file, target)
        assert engine.execute(container, ["cat", str(target)]) == (0, "uploaded")
        with pytest.raises(RuntimeError, match="Could not upload"):
            backend.copy_to_container(pod, file, target / "below a file")


def slow_at(monkeypatch, verb, times):
    run, calls = subprocess.run, []

    def timing_out(command, **options):
        if command[0] == "kubectl" and verb in command:
            calls.append(command)
            if len(calls) <= times:
                raise subprocess.TimeoutExpired(command, options["timeout"])
        return run(command, **options)

    monkeypatch.setattr(subprocess, "run", timing_out)
    return calls


def test_a_slow_kubectl_is_asked_again_and_then_a_fault_of_ours(monkeypatch):
    slow_at(monkeypatch, "cluster-info", cluster.ATTEMPTS + 1)
    with pytest.raises(CannotDo, match="kubectl timed out"):
        cluster.connect(CONFIG)
    assert cluster.connect(CONFIG).backend_name == "k8s"


def test_a_judging_that_the_cluster_loses_is_tried_again_and_is_no_result(new_task, monkeypatch):
    monkeypatch.setenv("SFORGE_K8S_IMAGE_REGISTRY", CONFIG.k8s_image_registry)
    monkeypatch.setattr(ThroughSForge, "_spec", lambda _, *given: judge_only_spec(judge_only(*given)))
    calls = slow_at(monkeypatch, "apply", 2)
    with pytest.raises(CannotDo, match="timed out"):
        judge_once(
            new_task, new_task.final, require_solution(new_task, "starter"), ThroughSForge(None, "k8s")
        )
    assert len(calls) == 2


@contextlib.contextmanager
def registry(folder, **more):
    if not (program := shutil.which("docker-registry")):
        pytest.skip("needs Debian's docker-registry")
    with socket.create_server(("127.0.0.1", 0)) as reserved:
        address = reserved.getsockname()
    host = f"127.0.0.1:{address[1]}"
    settings = {"version": "0.1", "storage": {"inmemory": {}}, "http": {"addr": host}, **more}
    (folder / "registry.yaml").write_text(json.dumps(settings))

    def listens():
        with socket.socket() as attempt:
            return attempt.connect_ex(address) == 0

    with subprocess.Popen([program, "serve", folder / "registry.yaml"], env={}) as server:
        try:
            assert within(30, listens)
            yield SForgeConfig(k8s_image_registry=host)
        finally:
            server.terminate()


@pytest.fixture
def image(docker_client):
    name, layer = f"ecg-edgebench.judge.pushed_{secrets.token_hex(3)}", io.BytesIO()
    with tarfile.open(fileobj=layer, mode="w") as archive:
        archive.addfile(tarfile.TarInfo(name))
    docker_client.api.import_image_from_data(layer.getvalue(), name, "1")
    yield f"{name}:1"
    docker_client.images.remove(docker_client.images.get(f"{name}:1").id, force=True)


@pytest.mark.docker
def test_sforge_finds_what_was_pushed_to_a_registry(docker_client, image, tmp_path):
    with registry(tmp_path) as config:
        assert not cluster.connect(config).image_exists(image)
        cluster.publish(docker_client, config, image)
        assert cluster.connect(config).image_exists(image)


@pytest.mark.docker
def test_a_registry_behind_a_login_is_refused_with_the_fix(docker_client, image, tmp_path):
    (tmp_path / "users").touch()
    with (
        registry(tmp_path, auth={"htpasswd": {"realm": "r", "path": str(tmp_path / "users")}}) as config,
        pytest.raises(CannotDo, match="private by its network"),
    ):
        cluster.publish(docker_client, config, image)
