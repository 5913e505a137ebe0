"""Whether a run was a fair trial: by our gateway's log, by SForge's, or by the agent's own."""

import fcntl
import json
import shutil
import time

import pytest

from board_support import a_run, costing, entry, with_gateway
from ecg_edgebench.analysis import runs
from ecg_edgebench.analysis.runs import run_record, settings, verdict
from ecg_edgebench.results.requests import REQUEST_LOG, RUN_LOCK, RUN_RECORD
from ecg_edgebench.task.instructions import agent_prompt
from support import MITBIH, load, write_run

TASK = load(MITBIH)
CODEX = "OpenAI Codex v0.130.0\n--------\nmodel: m\n--------\nuser\nGo.\n"
OPENCODE = {"sessionID": "s"}
INIT = {"type": "system", "subtype": "init", "model": "m", "claude_code_version": "2.1.159"}


def read(run):
    return runs.read_run(TASK, run / MITBIH)


def against(run, *counting):
    return [flag.id for flag in verdict.against(read(run), counting)]


def ended(run, **result):
    (run / MITBIH / "final_result.json").write_text(json.dumps(result))
    return run


def with_log(run, *events):
    lines = (each if isinstance(each, str) else f"{json.dumps(each)}\n" for each in events)
    (run / MITBIH / "agent_output.txt").write_text("".join(lines))
    return run


def said(model="m", **more):
    return {"type": "assistant", "message": {"id": "1", "model": model, "usage": {"input_tokens": 9}}, **more}


def outage(ts, lost):
    return {"ts": ts, "status": 503, "fault": "outage", "lost_s": lost, "message": "Try later."}


@pytest.mark.parametrize(
    ("ending", "flags"),
    [
        *((whole, []) for whole in ("time", "budget", "script")),
        ("provider", ["provider_failed"]),
        *((cut, ["stopped"]) for cut in ("stopped", "failed", None)),
    ],
)
def test_our_record_says_how_a_run_ended_however_short_sforge_found_it(tmp_path, ending, flags):
    run = ended(with_gateway(a_run(tmp_path, "a", 50), ending=ending), runtime_seconds=60, timed_out=True)
    assert against(run) == flags and against(run, *flags) == []


def test_a_run_of_ours_has_its_settings_and_is_under_way_before_sforge_has_written_anything(tmp_path):
    plain = read(a_run(tmp_path, "plain", 50, work_mem_limit="16384m"))
    whole, home = with_gateway(a_run(tmp_path, "a", 50), ending=None), tmp_path / "new" / MITBIH
    home.mkdir(parents=True)
    shutil.copy(whole / MITBIH / RUN_RECORD, home)
    with (home / RUN_LOCK).open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        assert (runs.task_folders(home.parent), against(home.parent)) == ([home], ["running"])
    assert against(home.parent) == ["stopped", "not_started"]
    assert settings.of_record(run_record.read(home)) == read(home.parent).settings == plain.settings
    (whole / MITBIH / RUN_RECORD).write_text('{"format": 1, "ta')
    assert against(whole) == ["damaged"]


@pytest.mark.parametrize(
    ("requests", "lost", "flags"),
    [
        ([outage(0, 4320)], 4320, []),
        ([outage(0, 4000), outage(9000, 321)], 4321, ["provider_failed"]),
        ([outage(0, 3000), outage(100, 3000)], 3100, []),
        ([outage(43000, 9000)], 200, []),
    ],
)
def test_a_run_may_lose_a_tenth_of_its_time(tmp_path, requests, lost, flags):
    run = with_gateway(a_run(tmp_path, "a", 50), requests)
    assert (read(run).lost_seconds, against(run)) == (lost, flags)
    assert all("an outage (HTTP 503: Try later.)" in flag.message for flag in verdict.against(read(run)))


def test_a_run_of_ours_does_not_count_without_a_logged_answer(tmp_path):
    run = with_gateway(a_run(tmp_path, "a", 50), [{"status": 400, "refused": "a tool"}])
    assert against(run) == ["not_started"]
    (run / MITBIH / REQUEST_LOG).unlink()
    assert against(run) == ["not_started"]


@pytest.mark.parametrize("count", [-5, 1e300, pytest.param(10**400, id="huge"), "9", None])
def test_any_count_in_an_agents_log_is_read(tmp_path, count):
    message = {"id": "1", "model": "gpt-4o", "usage": {"input_tokens": count, "output_tokens": 1}}
    run = with_log(a_run(tmp_path, "a", 50, model="gpt-4o"), {"type": "assistant", "message": message})
    assert read(run).dollars > 0


@pytest.mark.parametrize(
    ("request_", "flags"),
    [
        ({"model": "gpt-5.4-2026-03-05"}, []),
        ({"model": "gpt-5.4-mini"}, ["other_model"]),
        ({"model": "gpt-5.4-mini", "side_work": True}, []),
        ({"model": "gpt-5.5", "refused": "another model", "status": 400}, []),
    ],
)
def test_only_an_answer_by_another_model_is_a_takeover(tmp_path, request_, flags):
    assert against(with_gateway(a_run(tmp_path, "a", 50, model="gpt-5.4"), [costing(1), request_])) == flags


@pytest.mark.parametrize("stamp", [lambda ts: ts, lambda ts: time.strftime("%FT%TZ", time.gmtime(ts))])
def test_sforges_own_gateway_is_priced_and_its_faults_cost_the_time_until_the_next_request(tmp_path, stamp):
    run, usage = a_run(tmp_path, "a", 50, model="gpt-4o"), {"input_tokens": 1_000_000}
    logged = [(1000, 200, usage), (2000, 429, None), (3000, 429, None), (7000, 200, usage), (8000, 400, None)]
    lines = (
        {"ts": stamp(ts), "model": "gpt-4o", "status": status, "usage": used} for ts, status, used in logged
    )
    (run / MITBIH / REQUEST_LOG).write_text("".join(f"{json.dumps(line)}\n" for line in lines) + '{"ts": 9')
    found = read(run)
    assert (found.lost_seconds, found.usage.input_tokens, found.dollars) == (5000, 2_000_000, 5)
    assert against(run) == ["provider_failed"]


def refused(status, words):
    return {"type": "result", "is_error": True, "api_error_status": status, "result": words}


@pytest.mark.parametrize(
    ("log", "flags"),
    [
        ([CODEX, "codex\nI give up.\n"], []),
        ([CODEX, "exec\nERROR: unexpected status 401 Unauthorized\ncodex\nI give up.\n"], []),
        ([CODEX, "codex\nOn.\nERROR: exceeded retry limit, last status: 429\n"], ["provider_failed"]),
        ([CODEX, "codex\nOn.\nERROR: Codex ran out of room in the model's context window.\n"], []),
        (
            [CODEX, "codex\nOn.\n", CODEX.replace("model: m", "model: larger"), "codex\nOn.\n"],
            ["other_model"],
        ),
        ([OPENCODE | {"type": "text"}], []),
        (
            [OPENCODE | {"type": "error", "error": {"data": {"message": "Invalid API key"}}}],
            ["provider_failed"],
        ),
        ([INIT, said(), refused(400, "Prompt is too long")], []),
        ([INIT, said(), refused(400, "Credit balance is too low")], ["provider_failed"]),
        ([INIT, said(), refused(None, "API Error: Connection error.")], ["provider_failed"]),
        ([INIT, said(), said("larger"), said()], ["other_model"]),
        ([INIT, said(), {"type": "system", "subtype": "model_refusal_fallback"}], ["other_model"]),
        ([INIT, said(), said("claude-haiku-4-5", parent_tool_use_id="t")], []),
    ],
)
def test_an_agent_that_gives_up_counts_only_while_its_own_provider_answers(tmp_path, log, flags):
    run = ended(write_run(tmp_path / "a", MITBIH, []), runtime_seconds=600, timed_out=False)
    assert against(with_log(run, *log)) == flags


def test_a_plain_run_without_a_result_is_under_way_until_its_time_is_up(tmp_path):
    assert against(a_run(tmp_path, "new", 50, finished=False, started_at=time.time() - 7200)) == ["running"]
    assert against(a_run(tmp_path, "old", 50, finished=False)) == ["stopped"]


@pytest.mark.parametrize(
    "damage",
    [
        lambda rounds: shutil.rmtree(rounds),
        lambda rounds: shutil.rmtree(rounds / "agent-2"),
        lambda rounds: (rounds / "agent-2/report.json").write_text('{"sco'),
        lambda rounds: (rounds / "agent-1/submission.tar.gz").unlink(),
        lambda rounds: (rounds / "agent-1/submission.tar.gz").write_bytes(b""),
        lambda rounds: (rounds / "agent-2/submission.tar.gz").write_bytes(entry(60)[:-9]),
    ],
)
def test_missing_or_cut_rounds_are_our_failure(tmp_path, damage):
    run = write_run(tmp_path / "a", MITBIH, [(entry(50), 40, 1), (entry(60), 50, 2)])
    assert against(ended(run, best_round="agent-2")) == []
    damage(run / MITBIH / "submissions")
    assert against(run) == ["damaged"]


def test_an_archive_that_the_agent_itself_cut_does_not_void_its_run(tmp_path):
    run = write_run(tmp_path / "a", MITBIH, [(cut := entry(50)[:-9], 40, 1)])
    (run / MITBIH / "submissions/agent-1/run_instance.log").write_text(f"Archive saved ({len(cut)} bytes)\n")
    assert against(run) == []


def test_a_run_without_a_round_is_of_todays_version_only_if_it_got_the_tasks_own_words(tmp_path):
    run, prompt = write_run(tmp_path / "a", MITBIH, []), agent_prompt(TASK, TASK.cohort("official"))
    (run / MITBIH / "agent_prompt.md").write_text(f"SForge's words.\n{prompt}")
    assert against(run) == []
    (run / MITBIH / "agent_prompt.md").write_text(prompt.replace("## The science", "## Another task"))
    assert against(run) == ["no_task_version"]
