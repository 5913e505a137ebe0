"""Nothing of a submission outlives its command, without Docker."""

import signal

import pytest

from stopping import SIGNALS, assert_nothing_outlives

COMMANDS = {
    "judge": ["judge", "mine", "slow", "--cohort", "smoke"],
    "audit": ["audit", "mine", "slow", "--quick"],
    "leaderboard": ["leaderboard", "logs", "--no-docker"],
}


@pytest.fixture(autouse=True)
def own_cache(new_task, tmp_path_factory, monkeypatch):
    monkeypatch.setenv("ECG_EDGEBENCH_CACHE", str(tmp_path_factory.getbasetemp() / "stopping-cache"))


@pytest.mark.parametrize("number", SIGNALS, ids=lambda number: number.name)
@pytest.mark.parametrize("command", COMMANDS)
def test_no_process_outlives_a_signal_to_the_command(tmp_path, command, number):
    assert_nothing_outlives(COMMANDS[command], number, tmp_path)


@pytest.mark.parametrize("number", [signal.SIGHUP, signal.SIGKILL], ids=lambda number: number.name)
def test_no_process_outlives_a_signal_to_the_command_and_its_judge(tmp_path, number):
    assert_nothing_outlives(COMMANDS["judge"], number, tmp_path, whole_group=True)
