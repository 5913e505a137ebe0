"""The base image under SForge's own tag, so that `sforge build` finds it and needs no registry."""

import docker
from sforge.harness.config import get_build_args, get_env_directives, load_config
from sforge.harness.docker_build import BuildImageError, build_image
from sforge.harness.dockerfiles import get_dockerfile_base
from sforge.harness.task_spec import _compute_base_image_hash

from ecg_edgebench.containers import engine, stand_in
from ecg_edgebench.errors import CannotDo, progress
from ecg_edgebench.files import Json, temporary_folder
from ecg_edgebench.harness import settings
from ecg_edgebench.paths import Repo, cache_lock
from ecg_edgebench.task import benchmark


def ensure_base(client: docker.DockerClient, repo: Repo, platform: benchmark.Platform | None = None) -> str:
    """Run SForge's own base Dockerfile, on the official image or its stand-in. Gives the tag.

    By default it is for the daemon's own platform, since no guard can be trusted under emulation.
    """
    platform = platform or engine.native_platform(client)
    return ensure_base_of(client, benchmark.sforge_spec(repo, platform), platform)


def ensure_base_of(client: docker.DockerClient, spec: Json, platform: benchmark.Platform) -> str:
    """For an entry of `BENCHMARK.yaml`."""
    name = benchmark.BASE_NAME
    tag = f"{benchmark.BENCHMARK_NAME}.base.{name}:{_compute_base_image_hash(name, spec)[:12]}"
    with cache_lock("base-image"):  # a second caller waits, then finds it built
        if not engine.has_image(client, tag):
            config, recipe = load_config(), spec | {"official_image": stand_in.parent_image(client, platform)}
            directives = get_env_directives(config)
            dockerfile = get_dockerfile_base(recipe, platform, directives, config.apt_mirror_url)
            build(client, tag, platform, dockerfile, {}, config.extra_hosts or {})
    return tag


def build(
    client: docker.DockerClient,
    tag: str,
    platform: str,
    dockerfile: str,
    scripts: dict[str, str],
    hosts: dict[str, str],
) -> None:
    """As SForge builds any of its images."""
    progress(f"Building {tag} (a few minutes)")
    config = load_config()
    config.no_proxy = settings.bypassing_proxy(*hosts).get("NO_PROXY", config.no_proxy)
    arguments = get_build_args(config)
    with temporary_folder() as folder:
        try:
            build_image(
                tag,
                scripts,
                dockerfile,
                platform,
                client,
                folder,
                buildargs=arguments,
                extra_hosts=hosts or None,
            )
        except BuildImageError as error:
            log = (folder / "build_image.log").read_text()
            raise CannotDo(
                f"Could not build {tag}. Check that builds reach packages and data.\n{log[-1500:]}"
            ) from error
