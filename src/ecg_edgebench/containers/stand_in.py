"""A stand-in for the official Python image, made from Debian's packages, for where no registry answers."""

import os
import shutil
import ssl
import subprocess
from pathlib import Path

import docker
import docker.errors

from ecg_edgebench.containers.engine import has_image, native_platform
from ecg_edgebench.errors import CannotDo, progress
from ecg_edgebench.files import temporary_folder
from ecg_edgebench.task.benchmark import BENCHMARK_NAME, Platform, official_image

# Never tagged as the official image, which other projects on the machine would then get.
TAG = f"{BENCHMARK_NAME}.stand-in:bookworm"
LABEL = "ecg-edgebench.stand-in"
_CERTIFICATES = "usr/local/share/host-certificates.pem"


def parent_image(client: docker.DockerClient, platform: Platform) -> str:
    """The official image if it can be had, else the stand-in, which is of this machine's own platform."""
    official, native = official_image(platform), platform == native_platform(client)
    for tag in (official, TAG) if native else (official,):
        if has_image(client, tag):
            return tag
    try:
        progress(f"Pulling {official}")
        client.images.pull(official, platform=platform)
    except (docker.errors.DockerException, OSError) as error:
        if not native:
            raise CannotDo(
                f"Cannot pull {official}. Give Docker a registry, or use a {platform} machine."
            ) from error
        _make(client, official)
        return TAG
    return official


def _make(client: docker.DockerClient, official: str) -> None:
    if os.geteuid() != 0 or not shutil.which("debootstrap"):
        raise CannotDo(
            f"Cannot pull {official}. Give Docker a registry, or install debootstrap and run this "
            "as root, to make a stand-in from Debian's packages."
        )
    progress("No registry answers: making a stand-in with debootstrap (a minute or two)")
    with temporary_folder() as scratch:
        root, archive = scratch / "root", scratch / "root.tar"
        packages = "--include=python3,python3-venv,ca-certificates"
        _run("debootstrap", "--variant=minbase", packages, "bookworm", root)
        _run("chroot", root, "/usr/bin/python3", "-m", "venv", "/usr/local")  # as in the official image
        shutil.rmtree(root / "var/cache/apt/archives")
        (root / "var/cache/apt/archives/partial").mkdir(parents=True)
        # Such machines often reach packages through a proxy with a certificate of its own.
        if trusted := ssl.get_default_verify_paths().cafile:
            shutil.copyfile(trusted, root / _CERTIFICATES)
            (root / "etc/pip.conf").write_text(f"[global]\ncert = /{_CERTIFICATES}\n")
        _run("tar", "--one-file-system", "-C", root, "-cf", archive, ".")
        path = "ENV PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
        repository, version = TAG.split(":")
        changes = [path, "ENV LANG=C.UTF-8", f"LABEL {LABEL}=debootstrap"]
        client.api.import_image_from_file(str(archive), repository, version, changes)


def _run(*command: str | Path) -> None:
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False)
    if done.returncode != 0:
        raise CannotDo(
            f"{command[0]} failed. Check that Debian's packages can be reached.\n{done.stdout[-1000:]}"
        )
