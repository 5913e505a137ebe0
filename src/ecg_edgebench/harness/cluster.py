"""SForge's Kubernetes back end, with pods whose names stay apart, and the registry that feeds it."""

import contextlib
import json
import re
import subprocess
import sys
import time
from pathlib import Path, PurePosixPath
from typing import Any

import docker
from sforge.harness.backend.k8s_backend import K8sBackend
from sforge.harness.config import SForgeConfig, load_config
from sforge.harness.docker_build import _push_image

from ecg_edgebench.errors import CannotDo, progress
from ecg_edgebench.files import sha256

KUBECTL_SECONDS = 120  # for the calls that SForge would let hang
UPLOAD_SECONDS = 900  # an agent's program has hundreds of megabytes
PULL_SECONDS = 1800  # and an image has gigabytes
ATTEMPTS = 3
NAME_LENGTH = 63  # SForge cuts at 63
_UPLOAD = '[ "$(id -u)" = 0 ] || as_root="sudo -n"; $as_root mkdir -p "${1%/*}" && $as_root dd bs=1M of="$1"'
_UNITS = {
    "": 1,
    "m": 1e-3,
    "k": 1e3,
    "M": 1e6,
    "G": 1e9,
    "T": 1e12,
    "Ki": 2**10,
    "Mi": 2**20,
    "Gi": 2**30,
    "Ti": 2**40,
}
BY_NETWORK = (
    "SForge asks the registry anonymously over HTTP, and gives pods no login. "
    "Use a registry that is private by its network, not by a login."
)


def pod_name(name: str) -> str:
    """What tells two containers apart stands at the end of their names, which is what SForge cuts off."""
    digest = sha256(name)[:12]
    readable = re.sub("[^a-z0-9]+", "-", name.lower())[: NAME_LENGTH - len(digest) - 1]
    return f"{readable.strip('-')}-{digest}"


def _quantity(text: str) -> float:
    number = text.rstrip("mkKMGTi")
    return float(number) * _UNITS[text.removeprefix(number)]


class Cluster(K8sBackend):
    def __init__(self, config: SForgeConfig) -> None:
        super().__init__(
            config.k8s_namespace, config.k8s_node_selector, config.k8s_image_registry, config.k8s_kubeconfig
        )

    def _kubectl(self, args: list[str], **kwargs: Any) -> subprocess.CompletedProcess[Any]:
        return super()._kubectl(args, **{"timeout": KUBECTL_SECONDS} | kwargs)

    def create_container(self, image: str, name: str, **options: Any) -> Any:
        return super().create_container(image, pod_name(name), **options)

    def remove_container_by_name(self, name: str) -> None:
        with contextlib.suppress(subprocess.TimeoutExpired):
            super().remove_container_by_name(pod_name(name))
            # Only once the pod is gone, so that its agent is never free.
            if b"NotFound" in self._kubectl(["get", "pod", pod_name(name)], capture_output=True).stderr:
                deleting = ["delete", "networkpolicy", pod_name(name), "--ignore-not-found"]
                self._kubectl(deleting, capture_output=True)

    def start_container(self, handle: Any) -> None:
        """A pod waits for its place, and then for its image. SForge would give up after five minutes."""
        asking = ["get", "pod", handle.name, "-o", "jsonpath={.status.phase} {.status..reason}"]
        deadline = time.monotonic() + PULL_SECONDS
        while (state := self._kubectl(asking, capture_output=True).stdout).startswith(b"Pending"):
            if b"Unschedulable" in state:
                deadline = time.monotonic() + PULL_SECONDS
            elif b"BackOff" in state or time.monotonic() > deadline:
                break
            time.sleep(2)
        super().start_container(handle)

    def size(self) -> tuple[float, float] | None:
        """The cores and GiB of the nodes that take our pods, if we may ask."""
        selector = ",".join(map("=".join, self._node_selector.items()))
        listed = self._kubectl(["get", "nodes", f"--selector={selector}", "-o", "json"], capture_output=True)
        if listed.returncode != 0:
            return None
        nodes = [
            node["status"]["allocatable"]
            for node in json.loads(listed.stdout)["items"]
            if all(taint["effect"] == "PreferNoSchedule" for taint in node["spec"].get("taints", []))
        ]
        cores, memory = (sum(_quantity(node[kind]) for node in nodes) for kind in ("cpu", "memory"))
        return (cores, memory / 2**30) if nodes else None

    def confine(self, handle: Any, address: str, ports: list[int]) -> None:
        """SForge's own policy also lets port 53 through, to any address."""
        allowed = {
            "to": [{"ipBlock": {"cidr": f"{address}/32"}}],
            "ports": [{"port": port, "protocol": "TCP"} for port in ports],
        }
        policy = {
            "apiVersion": "networking.k8s.io/v1",
            "kind": "NetworkPolicy",
            "metadata": {"name": handle.name},
            "spec": {
                "podSelector": {"matchLabels": {"sforge-pod": handle.name}},
                "policyTypes": ["Ingress", "Egress"],
                "egress": [allowed],
            },
        }
        done = self._kubectl(["apply", "-f", "-"], input=json.dumps(policy).encode(), capture_output=True)
        if done.returncode != 0:
            raise RuntimeError(f"Could not apply a NetworkPolicy: {done.stderr.decode(errors='replace')}")

    def upload(self, handle: Any, content: bytes, path: str) -> None:
        """As root, like Docker. SForge's own fails in silence to write `sforge-submit` as the agent."""
        command = ["exec", "-i", handle.name, "-c", "work", "--", "sh", "-c", _UPLOAD, "sh", path]
        done = self._kubectl(command, input=content, capture_output=True, timeout=UPLOAD_SECONDS)
        if done.returncode != 0:
            raise RuntimeError(f"Could not upload {path}: {done.stderr.decode(errors='replace')}")

    def copy_to_container(self, handle: Any, src: Path, dst: PurePosixPath) -> None:
        self.upload(handle, src.read_bytes(), str(dst))

    def exec_run_with_timeout(self, *arguments: Any, **options: Any) -> Any:
        """The pod has these variables already. SForge would write them, token and all, into an argument."""
        options.pop("environment", None)
        return super().exec_run_with_timeout(*arguments, **options)


def connect(config: SForgeConfig | None = None) -> Cluster:
    config = config or load_config()
    if not config.k8s_image_registry:
        raise CannotDo(f"Set SFORGE_K8S_IMAGE_REGISTRY: the judges' images hold hidden labels. {BY_NETWORK}")
    for _ in range(ATTEMPTS):
        try:
            return Cluster(config)
        except subprocess.TimeoutExpired:
            progress("kubectl is slow to answer")
        except (RuntimeError, OSError) as error:
            raise CannotDo(
                f"SForge cannot use the cluster: {error}. Check kubectl and its settings."
            ) from error
    raise CannotDo(f"kubectl timed out {ATTEMPTS} times. Check `kubectl cluster-info`, and try again.")


def publish(client: docker.DockerClient, config: SForgeConfig, tag: str) -> None:
    remote = f"{config.k8s_image_registry.rstrip('/')}/{tag}"
    progress(f"Pushing {remote}. Judges' images hold hidden labels: keep that registry from agents.")
    with contextlib.redirect_stdout(sys.stderr):
        if not _push_image(client, tag, remote):
            raise CannotDo(f"Could not push {remote}; see above. {BY_NETWORK}")
