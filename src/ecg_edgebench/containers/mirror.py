"""Serve the mirror and own folders to image builds, which get neither our variables nor our files."""

import contextlib
import json
import os
import re
import ssl
import time
import urllib.request
from collections.abc import Iterator, Mapping
from pathlib import Path

import docker
from docker.models.containers import Container

from ecg_edgebench import paths
from ecg_edgebench.containers import engine, forwarder
from ecg_edgebench.errors import CannotDo
from ecg_edgebench.shared import mirrors

HOST = "ecg-edgebench-mirror.test"  # the runtime uses it when /etc/hosts has it
_AUTHORITY_VARIABLES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")
_CERTIFICATE = re.compile(rb"-----BEGIN CERTIFICATE-----[A-Za-z0-9+/=\s]+-----END CERTIFICATE-----")


def _folder(root: Path, dataset: str) -> Path:
    for up in range(3):
        if len(found := list(root.glob("*/" * up + dataset))) == 1:
            return found[0].resolve()
    raise CannotDo(f"The mirror {root} must hold {dataset} once. Add it, or unset {paths.MIRROR_VARIABLE}.")


def _authorities() -> list[str]:
    """The certificates that this machine trusts, and nothing else of their files, which may hold a key."""
    usual = ssl.get_default_verify_paths()
    files = [*map(os.environ.get, _AUTHORITY_VARIABLES), usual.cafile]
    for folder in filter(None, (os.environ.get("SSL_CERT_DIR") or usual.capath or "").split(os.pathsep)):
        files += map(str, Path(folder).glob("????????.[0-9]"))  # as OpenSSL names them
    contents = (Path(file).read_bytes() for file in files if file and os.path.isfile(file))
    return sorted({found.decode() for content in contents for found in _CERTIFICATE.findall(content)})


@contextlib.contextmanager
def _forwarding(client: docker.DockerClient, image: str, url: str) -> Iterator[Container]:
    """The URL may hold a login, so it travels as a file: arguments and variables can be read by others."""
    address, login = mirrors.split_login(url)
    settings = {
        "url": address,
        "login": login,
        "authorities": _authorities(),
        "proxies": urllib.request.getproxies(),
    }
    with engine.idle(client, image) as server:
        script = Path(forwarder.__file__).read_bytes()
        engine.put_files(
            server, {forwarder.SETTINGS: json.dumps(settings).encode(), "/run/forwarder.py": script}
        )
        server.exec_run(["python", "-I", "/run/forwarder.py"], detach=True)
        try:
            yield server
        except CannotDo as failure:
            status, complaint = engine.execute(server, ["cat", forwarder.COMPLAINT])
            raise CannotDo(f"{failure}\n{complaint}" if status == 0 else str(failure)) from failure


def _sharing(
    client: docker.DockerClient, image: str, folders: Mapping[str, Path]
) -> contextlib.AbstractContextManager[Container]:
    if lost := [folder for folder in folders.values() if not folder.is_dir()]:  # Docker would make it
        raise CannotDo(f"There is no folder {lost[0]}. Correct the source's `folder` in task.yaml.")
    volumes = [f"{folder}:/mirror/{dataset}:ro" for dataset, folder in folders.items()]
    command = ["python", "-m", "http.server", "--directory", "/mirror", "80"]
    return engine.running(client, image, command, volumes=volumes, log_config={"type": "none"})


def _address(server: Container) -> str:
    """Once it listens."""
    for _ in range(100):
        if engine.execute(server, ["bash", "-c", ": </dev/tcp/127.0.0.1/80"])[0] == 0:
            return engine.address(server)
        time.sleep(0.2)
    raise CannotDo("The mirror's container did not start to listen. Check `docker info`.")


@contextlib.contextmanager
def serving(
    client: docker.DockerClient, image: str, datasets: Mapping[str, Path | None]
) -> Iterator[dict[str, str]]:
    """The extra hosts for a build: none, when all the data is to come from its publishers."""
    mirror = paths.mirror()
    servers: dict[str, contextlib.AbstractContextManager[Container]] = {}
    published = [dataset for dataset, folder in datasets.items() if not folder]
    if published and mirror.lower().startswith(("http://", "https://")):
        servers[HOST] = _forwarding(client, image, mirror)
    elif published and mirror:
        servers[HOST] = _sharing(client, image, {each: _folder(Path(mirror), each) for each in published})
    if own := {dataset: folder for dataset, folder in datasets.items() if folder}:
        servers[mirrors.FOLDERS_HOST] = _sharing(client, image, own)
    with contextlib.ExitStack() as stack:
        yield {host: _address(stack.enter_context(server)) for host, server in servers.items()}
