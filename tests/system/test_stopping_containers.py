"""No container of a submission outlives its command, and none that lost its files gives a result."""

import pytest

from ecg_edgebench.errors import CannotDo
from ecg_edgebench.harness.backends import WatchingBackend
from ecg_edgebench.harness.judge_only import ThroughSForge
from ecg_edgebench.judging.judge import judge_once
from ecg_edgebench.judging.submissions import Submission, require_solution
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


def test_an_upload_that_fails_in_silence_is_a_fault_of_ours(docker, new_task, monkeypatch):
    task, upload = new_task, WatchingBackend.copy_to_container

    def losing(self, handle, source, target):
        if target.name == "allowed_files.txt":  # so less than the whole submission is unpacked
            source.write_text("solution/model.py\n")
        upload(self, handle, source, target)

    monkeypatch.setattr(WatchingBackend, "copy_to_container", losing)
    starter = require_solution(task, "starter")
    whole = Submission("two files", starter.files | {"helper.py": b"pass\n"})
    with pytest.raises(CannotDo, match="did not reach the judge whole"):
        judge_once(task, task.final, whole, ThroughSForge(docker, "docker"))
