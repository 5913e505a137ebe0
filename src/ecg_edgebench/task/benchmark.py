"""What all tasks share: the base image that their images start from, and the settings of a run."""

import re
from typing import Final, Literal

from ecg_edgebench.files import Json, read_text
from ecg_edgebench.paths import Repo

BENCHMARK_NAME = "ecg-edgebench"
BASE_NAME = "ecg"
PYTHON = "3.11"
OFFICIAL_IMAGE = f"python:{PYTHON}-slim-bookworm"
Platform = Literal["linux/amd64", "linux/arm64"]
PLATFORM: Final = "linux/amd64"  # unless another is asked for
ARM64: Final = "linux/arm64"
APT_PACKAGES = [
    *("git", "curl", "jq", "xz-utils"),  # SForge, and its install commands for agents
    *("procps", "ripgrep", "less", "file", "patch", "unzip"),  # what agents reach for
    *("gcc", "g++", "make"),  # for native code
    *("libgomp1", "libseccomp2"),
]
WORK_MEMORY = "16g"
RUN_SECONDS = 12 * 3600  # how long an agent works
# EdgeBench's official settings, under SForge's names. Runs under others do not compare with its results.
RUN_SETTINGS = {
    "timeout": RUN_SECONDS,
    "eval_interval": 1800,
    "submission_cooldown": 120,
    "work_cpu_limit": 4,
    "judge_cpu_limit": 4,
}
_PIN = re.compile(r"^[\w.-]+==[\w.]+", re.MULTILINE)


def locked_requirements(repo: Repo) -> str:
    """Every Python package of the image, with hashes."""
    return read_text(repo.shared("base/requirements.txt"))


def solution_libraries(repo: Repo) -> list[str]:
    return _PIN.findall(read_text(repo.shared("base/requirements.in")).split("\n\n")[0])


def official_image(platform: Platform) -> str:
    """SForge's tag for a base ignores the platform, so arm64 goes by Docker's own name for that build."""
    return f"arm64v8/{OFFICIAL_IMAGE}" if platform == ARM64 else OFFICIAL_IMAGE


def sforge_spec(repo: Repo, platform: Platform = PLATFORM) -> Json:
    return {
        "official_image": official_image(platform),
        "extra_packages": [*APT_PACKAGES],
        "pip_packages": _PIN.findall(locked_requirements(repo)),
    }
