import os
import sys
from pathlib import Path

import pytest
from hypothesis import settings

from ecg_edgebench.errors import CannotDo
from ecg_edgebench.paths import Repo
from support import ROOT, load

os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # else each of hundreds of commands compiles the host anew
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def cache(tmp_path_factory):
    """Tests never touch the user's own cache. Parallel test processes share one."""
    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "cache"
    os.environ["ECG_EDGEBENCH_CACHE"] = str(folder)
    return folder


@pytest.fixture
def new_task(tmp_path):
    """A task fresh from `new`, in a repo of its own."""
    from ecg_edgebench.task.scaffold import create_task

    create_task(tmp_path / "task_repo", "mine")
    return load("mine", tmp_path / "task_repo")


@pytest.fixture(scope="session")
def mirror():
    folder = os.environ.get("ECG_EDGEBENCH_MIRROR", "")
    if not folder or not Path(folder).is_dir():
        pytest.skip("needs the real recordings: set ECG_EDGEBENCH_MIRROR to a folder that holds them")
    return Path(folder).resolve()


def pytest_collection_modifyitems(items):
    """Files that use Docker take longest, so parallel runs start with them."""
    slow = {item.path for item in items if item.get_closest_marker("docker")}
    items.sort(key=lambda item: (item.path not in slow, "sforge_docker" not in item.path.name))


def pytest_sessionfinish(session):
    """With ECG_EDGEBENCH_NO_SKIPS set, as in CI, a skipped test fails the run."""
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if os.environ.get("ECG_EDGEBENCH_NO_SKIPS") and reporter and reporter.stats.get("skipped"):
        reporter.write_line("\nTests were skipped, and ECG_EDGEBENCH_NO_SKIPS forbids that.")
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


@pytest.fixture(scope="session")
def docker_client():
    from ecg_edgebench.containers import engine

    try:
        return engine.connect()
    except CannotDo as error:
        pytest.skip(str(error))


@pytest.fixture(scope="session")
def base_image(docker_client):
    from ecg_edgebench.harness.base_image import ensure_base

    try:
        return ensure_base(docker_client, Repo(ROOT / "task_repo"))
    except CannotDo as error:
        pytest.skip(f"needs the base image: {error}")


@pytest.fixture(scope="session")
def agents():
    """A folder with the real programs `codex` and `claude`. They run only in containers without a network."""
    folder = os.environ.get("ECG_EDGEBENCH_AGENTS", "")
    if not folder or not Path(folder).is_dir():
        pytest.skip("needs real agents: run `.ci/install-agents DIR`, and set ECG_EDGEBENCH_AGENTS=DIR")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def sforge_pin():
    """A folder that holds SForge 1.0.0, beside the newer release that is installed."""
    folder = Path(sys.prefix, "sforge-pin")
    if not folder.is_dir():
        pytest.skip("needs SForge 1.0.0 beside the installed release: `make test` puts it there")
    return folder
