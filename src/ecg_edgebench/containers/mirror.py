"""Serve the mirror and own folders to image builds, which get neither our variables nor our files."""

import contextlib
import tempfile
import time
from collections.abc import Iterator, Mapping
from pathlib import Path

import docker
from docker.models.containers import Container

from ecg_edgebench import paths
from ecg_edgebench.containers import engine
from ecg_edgebench.errors import CannotDo, progress
from ecg_edgebench.judging import data
from ecg_edgebench.shared import faults, mirrors
from ecg_edgebench.task.bundles import Package


def _folder(root: Path, dataset: str) -> Path:
    try:
        found = mirrors.dataset_folder(root, dataset)
    except faults.Fault as fault:
        raise CannotDo(str(fault)) from None
    if not found:
        raise CannotDo(
            f"The mirror {root} has no folder {dataset}. Add it, or unset {paths.MIRROR_VARIABLE}."
        )
    return found.resolve()


@contextlib.contextmanager
def _as_a_folder(mirror: str, package: Package) -> Iterator[Path]:
    """From a URL the files are fetched here, so that no build sees its login or needs its certificates."""
    if not mirrors.is_remote(mirror):
        yield Path(mirror)
        return
    progress(f"Fetching the files of {package.task.id} for its images")
    shipped = {part.name for part in package.parts}
    roles = [role for role, part in package.cohort.parts.items() if part.name in shipped]
    with tempfile.TemporaryDirectory(
        dir=paths.private_cache(package.task.id), prefix=".for-builds-"
    ) as folder:
        data.prepare(package.task, package.cohort, Path(folder), roles=roles)
        yield Path(folder)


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
def serving(client: docker.DockerClient, image: str, package: Package) -> Iterator[dict[str, str]]:
    """The extra hosts for a build: none, when all the data is to come from its publishers."""
    datasets, served = package.task.datasets(package.parts), {}
    published = [dataset for dataset, folder in datasets.items() if not folder]
    with contextlib.ExitStack() as stack:
        if published and paths.mirror():
            root = stack.enter_context(_as_a_folder(paths.mirror(), package))
            served[mirrors.MIRROR_HOST] = {dataset: _folder(root, dataset) for dataset in published}
        if own := {dataset: folder for dataset, folder in datasets.items() if folder}:
            served[mirrors.FOLDERS_HOST] = own
        servers = {host: stack.enter_context(_sharing(client, image, each)) for host, each in served.items()}
        yield {host: _address(server) for host, server in servers.items()}
