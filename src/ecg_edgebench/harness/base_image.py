"""The base image under SForge's own tag, so that `sforge build` finds it and needs no registry."""

from typing import Any

import docker
from sforge.harness.config import get_build_args, get_env_directives, load_config
from sforge.harness.docker_build import BuildImageError, build_image
from sforge.harness.dockerfiles import get_dockerfile_base
from sforge.harness.task_spec import _compute_base_image_hash

from ecg_edgebench import base
from ecg_edgebench.containers import engine, stand_in
from ecg_edgebench.errors import CannotDo, progress
from ecg_edgebench.files import temporary_folder
from ecg_edgebench.paths import Repo, cache_lock


def ensure_base(client: docker.DockerClient, repo: Repo) -> str:
    """Run SForge's own base Dockerfile, on the official image or its stand-in. Gives the tag."""
    spec = base.sforge_spec(repo)
    tag = f"{base.BENCHMARK_NAME}.base.{base.BASE_NAME}:{_compute_base_image_hash(base.BASE_NAME, spec)[:12]}"
    with cache_lock("base-image"):  # a second caller waits, then finds it built
        if not engine.has_image(client, tag):
            _build(client, spec, tag)
    return tag


def _build(client: docker.DockerClient, spec: dict[str, Any], tag: str) -> None:
    config = load_config()
    recipe = spec | {"official_image": stand_in.parent_image(client)}
    dockerfile = get_dockerfile_base(recipe, base.PLATFORM, get_env_directives(config), config.apt_mirror_url)
    progress(f"Building {tag} (a few minutes)")
    with temporary_folder() as folder:
        try:
            network = {"buildargs": get_build_args(config), "extra_hosts": config.extra_hosts}
            build_image(tag, {}, dockerfile, base.PLATFORM, client, folder, **network)  # type: ignore[arg-type]
        except BuildImageError as error:
            log = (folder / "build_image.log").read_text()
            raise CannotDo(
                f"Could not build {tag}. Check that builds reach packages.\n{log[-1500:]}"
            ) from error
