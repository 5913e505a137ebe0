"""SForge's Kubernetes back end, with pods whose names stay apart, and the registry that feeds it."""

import contextlib
import re
import subprocess
import sys
from pathlib import Path, PurePosixPath
from typing import Any

import docker
from sforge.harness.backend.k8s_backend import K8sBackend
from sforge.harness.config import SForgeConfig
from sforge.harness.docker_build import _push_image

from ecg_edgebench.errors import CannotDo, progress
from ecg_edgebench.files import sha256

KUBECTL_SECONDS = 120  # for the calls that SForge would let hang
ATTEMPTS = 3
NAME_LENGTH = 52  # SForge cuts at 63, and puts 11 characters before a pod's name to name its policy
_UPLOAD = '[ "$(id -u)" = 0 ] || as_root="sudo -n"; $as_root mkdir -p "${1%/*}" && $as_root dd of="$1"'
BY_NETWORK = (
    "SForge asks the registry anonymously over HTTP, and gives pods no login. "
    "Use a registry that is private by its network, not by a login."
)


def pod_name(name: str) -> str:
    """What tells two containers apart stands at the end of their names, which is what SForge cuts off."""
    digest = sha256(name)[:12]
    readable = re.sub("[^a-z0-9]+", "-", name.lower())[: NAME_LENGTH - len(digest) - 1]
    return f"{readable.strip('-')}-{digest}"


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

    def copy_to_container(self, handle: Any, src: Path, dst: PurePosixPath) -> None:
        """As root, like Docker. SForge's own fails in silence to write `sforge-submit` as the agent."""
        command = ["exec", "-i", handle.name, "-c", "work", "--", "sh", "-c", _UPLOAD, "sh", str(dst)]
        done = self._kubectl(command, input=src.read_bytes(), capture_output=True)
        if done.returncode != 0:
            raise RuntimeError(f"Could not upload {dst}: {done.stderr.decode(errors='replace')}")

    def exec_run_with_timeout(self, *arguments: Any, **options: Any) -> Any:
        """The pod has these variables already. SForge would write them, key and all, into an argument."""
        options.pop("environment", None)
        return super().exec_run_with_timeout(*arguments, **options)


def connect(config: SForgeConfig) -> Cluster:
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
