"""No container of a submission outlives its command."""

import pytest

from stopping import SIGNALS, assert_nothing_outlives

pytestmark = pytest.mark.docker

COMMANDS = {
    "audit": ["audit", "mine", "logs/runs/r", "--quick"],
    "leaderboard": ["leaderboard", "logs"],
    "through SForge": ["leaderboard", "logs", "--backend", "docker"],
}


@pytest.fixture(scope="module")
def docker(docker_client, base_image):
    def judges():
        return {tag for image in docker_client.images.list("*.judge.mine--*") for tag in image.tags}

    before = judges()
    yield docker_client
    for tag in judges() - before:
        docker_client.images.remove(tag)


@pytest.mark.parametrize("number", SIGNALS, ids=lambda number: number.name)
@pytest.mark.parametrize("command", COMMANDS)
def test_no_container_outlives_a_signal_to_the_command(
    docker, new_task, tmp_path, tmp_path_factory, monkeypatch, command, number
):
    monkeypatch.setenv("ECG_EDGEBENCH_CACHE", str(tmp_path_factory.getbasetemp() / "stopping-cache"))
    assert_nothing_outlives(COMMANDS[command], number, tmp_path, docker=docker)
