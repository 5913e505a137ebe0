"""The Docker engine, and containers that are always removed again."""

import contextlib
import io
import ipaddress
import tarfile
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import docker
import docker.errors
from docker.models.containers import Container

from ecg_edgebench.containers import janitor
from ecg_edgebench.errors import CannotDo
from ecg_edgebench.task.benchmark import ARM64, PLATFORM, Platform

PING_SECONDS = 10
CALL_SECONDS = 600


def connect() -> docker.DockerClient:
    try:
        with contextlib.closing(docker.from_env(timeout=PING_SECONDS)) as probe:
            probe.ping()
        return docker.from_env(timeout=CALL_SECONDS)
    except (docker.errors.DockerException, OSError) as error:
        raise CannotDo(
            f"No Docker daemon answers ({str(error)[:160]}). Start Docker, or check DOCKER_HOST and your "
            "rights to its socket. `ecg-edgebench judge` scores without Docker."
        ) from error


def has_image(client: docker.DockerClient, tag: str) -> bool:
    try:
        client.images.get(tag)
    except docker.errors.ImageNotFound:
        return False
    return True


def native_platform(client: docker.DockerClient) -> Platform:
    """The images that the daemon runs without emulation."""
    return ARM64 if client.version()["Arch"] == "arm64" else PLATFORM


def usable_cpus(client: docker.DockerClient, wanted: int) -> int:
    """Docker refuses a limit above the machine's cores."""
    return min(wanted, int(client.info()["NCPU"]))


@contextlib.contextmanager
def running(
    client: docker.DockerClient, image: str, command: list[str], **options: Any
) -> Iterator[Container]:
    name = f"ecg-edgebench.{uuid.uuid4().hex[:12]}"
    with janitor.answering_for(name):
        container = client.containers.create(image, command, name=name, **options)
        try:
            container.start()
            yield container
        finally:
            container.remove(force=True)


def idle(
    client: docker.DockerClient, image: str, **options: Any
) -> contextlib.AbstractContextManager[Container]:
    return running(client, image, ["sleep", "infinity"], **options)


def execute(container: Container, command: list[str], **options: Any) -> tuple[int, str]:
    status, output = container.exec_run(command, **options)
    assert isinstance(output, bytes) and status is not None
    return status, output.decode(errors="replace")


def put_files(container: Container, files: dict[str, bytes]) -> None:
    """By absolute path."""
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for path, content in files.items():
            member = tarfile.TarInfo(path.lstrip("/"))
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    container.put_archive("/", buffer.getvalue())


def processes(container: Container) -> dict[str, str]:
    """Command lines by process id."""
    table: Any = container.top()
    return {row[table["Titles"].index("PID")]: row[-1] for row in table["Processes"]}


def address(container: Container) -> str:
    container.reload()
    (network,) = container.attrs["NetworkSettings"]["Networks"].values()
    return str(network["IPAddress"])


def gateway(client: docker.DockerClient) -> str:
    """This machine's address on Docker's bridge: containers reach it, and the outside does not."""
    bridge = client.networks.get("bridge").attrs["IPAM"]["Config"][0]
    return str(bridge.get("Gateway") or next(ipaddress.ip_network(bridge["Subnet"], strict=False).hosts()))


def mount(source: Path, target: str, mode: str = "ro") -> dict[str, dict[str, str]]:
    return {str(source): {"bind": target, "mode": mode}}
