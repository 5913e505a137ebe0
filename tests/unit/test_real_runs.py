"""What SForge, Harbor and the agents' own programs really leave."""

import json
import shutil

import pytest

from ecg_edgebench.analysis import runs
from ecg_edgebench.analysis.runs import agent_log, verdict
from ecg_edgebench.analysis.runs.harbor import read_run as read_trial
from support import ROOT, load, replace_in

REAL = ROOT / "tests/real_runs"
AS_STORED = {"internet_on", "damaged"}  # they had the internet, and some lack their archives


def read(path):
    [folder] = runs.require_task_folders(path)
    return runs.read_run(load(runs.task_id_of(folder)), folder)


def flags_of(run):
    return {flag.id for flag in verdict.flags_of(run)} - AS_STORED


@pytest.mark.parametrize(
    ("name", "started", "seconds", "flags"),
    [
        ("codex-whole", True, 50.1, set()),
        ("claude-code-whole", True, 39.9, set()),
        ("stopped", True, 5.1, {"stopped"}),
        ("crashed", False, 0.2, {"not_started", "model_unchecked"}),
        ("install-failed", False, None, {"not_started"}),
    ],
)
def test_each_way_of_ending_is_told_apart(name, started, seconds, flags):
    run = read(REAL / name)
    assert (run.started, run.seconds and round(run.seconds, 1), flags_of(run)) == (started, seconds, flags)


def test_tokens_come_from_a_sessions_totals_and_else_from_its_messages():
    lines = next(REAL.glob("claude-code-whole/*/agent_output.txt")).read_text().splitlines()
    [totals] = [event["usage"] for event in map(json.loads, lines) if event["type"] == "result"]
    after_resuming = 6810 + 1 + 6818 + 1
    assert (
        read(REAL / "claude-code-whole").tokens
        == totals["input_tokens"] + totals["output_tokens"] + after_resuming
    )
    assert read(REAL / "codex-whole").tokens is None  # it prints them only when it exits by itself
    assert agent_log.read(REAL / "codex-exited.txt").tokens == 2 * (12000 - 2000 + 345)


@pytest.mark.parametrize("name", ["codex-whole", "claude-code-whole"])
@pytest.mark.parametrize(
    ("asked", "logged", "flags"),
    [
        ("gpt-5.4", "gpt-5.5", {"other_model"}),
        ("gpt-5", "gpt-5.5", {"other_model"}),
        ("openai/gpt-5.4", "gpt-5.4", set()),
        ("opus", "claude-opus-4-1-20250805", set()),
    ],
)
def test_the_models_name_is_checked_against_the_agents_own_log(tmp_path, name, asked, logged, flags):
    [folder] = shutil.copytree(REAL / name, tmp_path / name).iterdir()
    replace_in(folder / "run_config.json", '"model": "scripted"', f'"model": "{asked}"')
    log = folder / "agent_output.txt"
    log.write_text(log.read_text().replace("scripted", logged))
    assert flags_of(read(folder)) == flags


def test_codex_without_a_base_url_or_a_log_is_flagged(tmp_path):
    [folder] = shutil.copytree(REAL / "codex-whole", tmp_path / "run").iterdir()
    (folder / "agent_output.txt").unlink()
    assert (flags_of(read(folder)), read(folder).contestant) == (set(), ("codex", "scripted", "high"))
    replace_in(folder / "run_config.json", "api_base_url", "other")
    assert flags_of(read(folder)) == {"model_unchecked"}


def test_sforge_2_counts_tokens_itself(tmp_path):
    [folder] = shutil.copytree(REAL / "codex-whole", tmp_path / "run").iterdir()
    usage = {"input_tokens": 100, "cache_read_tokens": 5000, "cache_write_tokens": 20, "output_tokens": 3}
    replace_in(folder / "final_result.json", "{", json.dumps({"usage": usage})[:-1] + ",")
    assert read(folder).tokens == 123


def test_a_harbor_trial_is_a_run_of_one_round(new_task, tmp_path):
    [folder] = runs.require_task_folders(shutil.copytree(REAL / "harbor", tmp_path / "job"))
    trial = json.loads((folder / "result.json").read_text())

    def with_(**changes):
        (folder / "result.json").write_text(json.dumps(trial | changes))
        return read_trial(new_task, folder)

    run = with_(
        agent_info={"name": "codex", "model_info": {"name": "m", "provider": "p"}},
        config={"agent": {"kwargs": {"reasoning_effort": "high"}}},
        agent_result={"n_input_tokens": 900, "n_cache_tokens": 800, "n_output_tokens": 5},
    )
    assert (runs.task_id_of(folder), run.contestant, run.tokens) == ("mine", ("codex", "m", "high"), 105)
    assert run.entry().files == folder / "artifacts/home/workspace/mine/solution"
    assert with_(verifier_result={"rewards": {"reward": 0, "valid": 0}}).entry() is None
    assert with_(verifier_result=None).entry() and not with_(agent_execution=None).started
    assert flags_of(with_(exception_info={"exception_type": "AgentTimeoutError"})) == set()
    assert flags_of(with_(exception_info={"exception_type": "CancelledError"})) == {"stopped"}
    assert flags_of(with_(exception_info={"exception_type": "ContextWindowExceededError"})) == {"agent_ended"}
    refused = {"exception_type": "ApiRateLimitError", "exception_message": "Command failed\nslow down"}
    [flag] = verdict.against(with_(exception_info=refused), ["damaged"])
    assert flag.id == "provider_failed" and "a rate limit (ApiRateLimitError slow down)" in flag.message
    for longer in (
        {"timeout_multiplier": 2},
        {"agent_timeout_multiplier": 2},
        {"agent": {"override_timeout_sec": 86400}},
    ):
        assert (with_(config=longer).settings.timeout, with_().settings.timeout) == (86400, 43200)
    assert (
        verdict.against(with_(config={"agent": {"extra_allowed_hosts": ["0.0.0.0/0"]}}))[0].id
        == "internet_on"
    )
    run.entry().files.parent.mkdir(parents=True)
    run.entry().files.symlink_to(new_task.solutions["reference"])
    assert with_().entry() is None


@pytest.mark.parametrize(
    ("name", "flag", "cause", "lost"),
    [
        ("sound", None, None, 0),
        ("overloaded", "provider_failed", "an outage (HTTP 529)", 72),
        ("wrong-key-claude-code", "provider_failed", "a refused key (HTTP 401", 240),
        ("wrong-key-codex", "provider_failed", "a refused key (HTTP 401: unexpected status 401", 60),
        ("mistyped-model", "provider_failed", "an unknown model (HTTP 404: There's an issue with", 58),
        ("no-credit", "provider_failed", "a lack of credit (HTTP 400: Credit balance is too low)", 136),
        ("rate-limit", "provider_failed", "a rate limit (HTTP 429", 60),
        ("interrupted", "stopped", "stopped after 82 of its 240 s", 0),
    ],
)
def test_a_run_that_a_fault_ruined_names_its_cause(name, flag, cause, lost):
    run = read(REAL / "faults" / name)
    against = verdict.against(run, ["internet_on"])
    assert [(each.id, cause in each.message) for each in against] == ([(flag, True)] if flag else [])
    assert run.lost_seconds == pytest.approx(lost, abs=4) and verdict.against(run)[-1].id == "internet_on"
