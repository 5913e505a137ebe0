"""The Dockerfile steps that the exports share. Only ids and part names, which are plain words, enter them."""

from pathlib import Path

from ecg_edgebench.delivery.blobs import Blob
from ecg_edgebench.task import benchmark
from ecg_edgebench.task.bundles import Package

REQUIREMENTS = "requirements.txt"
PARENT_ARGUMENT = "PARENT_IMAGE"

_BASE_STEPS = f"""\
FROM ${{{PARENT_ARGUMENT}}}
RUN apt-get update \\
 && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \\
    {" ".join(benchmark.APT_PACKAGES)} \\
 && rm -rf /var/lib/apt/lists/*
COPY {REQUIREMENTS} /usr/local/share/{benchmark.BENCHMARK_NAME}/
RUN pip install --no-cache-dir --require-hashes -r /usr/local/share/{benchmark.BENCHMARK_NAME}/{REQUIREMENTS}
"""


def base_steps(platform: benchmark.Platform) -> str:
    """The same text in every export, so that Docker builds these layers once."""
    return f"ARG {PARENT_ARGUMENT}={benchmark.official_image(platform)}\n{_BASE_STEPS}"


def _add_data(home: str, blobs: list[Blob], context: Path) -> str:
    # One step for all: with some storage drivers, each layer costs a scan of the whole image.
    return f"ADD {' '.join(blob.path.relative_to(context).as_posix() for blob in blobs)} {home}/data/\n"


def work_steps(package: Package, context: Path, code: str, blobs: list[Blob], owner: str = "root") -> str:
    """`code` is the folder of the work bundle's files, relative to the build's context."""
    home = package.work.home
    return f"COPY --chown={owner}:{owner} {code}/ {home}/\n{_add_data(home, blobs, context)}WORKDIR {home}\n"


def judge_steps(package: Package, context: Path, code: str, blobs: list[Blob], *also_closed: str) -> str:
    home, cwd = package.judge.home, package.task.cwd
    return (
        f"{_add_data(home, blobs, context)}"
        f"COPY {code}/ {home}/\n"
        "# Submitted code runs as another user. solution/ is empty, as a submission is laid over it.\n"
        f"RUN install -d -m 700 {' '.join([home, *also_closed, cwd])} {cwd}/solution\n"
        f"WORKDIR {cwd}\n"
    )
