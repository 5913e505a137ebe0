"""The base image that every task's two images start from."""

import re
from typing import Any

from ecg_edgebench.files import read_text
from ecg_edgebench.paths import Repo

BENCHMARK_NAME = "ecg-edgebench"
BASE_NAME = "ecg"
OFFICIAL_IMAGE = "python:3.11-slim-bookworm"
PLATFORM = "linux/amd64"
APT_PACKAGES = ["git", "curl", "jq", "procps", "libgomp1", "libseccomp2"]
WORK_MEMORY = "16g"
RUN_SECONDS = 12 * 3600  # how long an agent works
_PIN = re.compile(r"^[\w.-]+==[\w.]+", re.MULTILINE)


def locked_requirements(repo: Repo) -> str:
    """Every Python package of the image, with hashes."""
    return read_text(repo.shared("base/requirements.txt"))


def solution_libraries(repo: Repo) -> list[str]:
    return _PIN.findall(read_text(repo.shared("base/requirements.in")).split("\n\n")[0])


def sforge_spec(repo: Repo) -> dict[str, Any]:
    return {
        "official_image": OFFICIAL_IMAGE,
        "extra_packages": APT_PACKAGES,
        "pip_packages": _PIN.findall(locked_requirements(repo)),
    }
