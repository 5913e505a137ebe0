"""Nothing of a submission outlives its command, without Docker."""

import signal

import pytest

from stopping import SIGNALS, assert_nothing_outlives
from support import cli

COMMANDS = {
    "judge": ["judge", "mine", "slow", "--cohort", "smoke"],
    "audit": ["audit", "mine", "slow", "--quick"],
    "leaderboard": ["leaderboard", "logs", "--no-docker"],
}
SLOW_TO_TIDY_UP = """
import time
close = Trial.close
Trial.close = lambda trial: (time.sleep(2), close(trial))
"""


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


def test_the_command_waits_for_a_judge_that_is_slow_to_tidy_up(new_task, tmp_path):
    evaluator = new_task.folder / "judge/evaluator.py"
    evaluator.write_text(evaluator.read_text() + SLOW_TO_TIDY_UP)
    assert_nothing_outlives(COMMANDS["judge"], signal.SIGTERM, tmp_path)


@pytest.mark.parametrize(
    ("number", "whole_group"), [(signal.SIGINT, True), (signal.SIGTERM, False), (signal.SIGKILL, False)]
)
def test_no_fold_outlives_a_signal_to_the_local_scorer(tmp_path, number, whole_group):
    done = cli("export", "workspace", "mine", "--out", "work", "--cohort", "smoke", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    scorer = ["work/score.py"]
    assert_nothing_outlives(["slow"], number, tmp_path, whole_group=whole_group, program=scorer, workers=2)
