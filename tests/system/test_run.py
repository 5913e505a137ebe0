"""`run` through real SForge and Docker, on a small task: what fails, what is stopped, and what is left."""

import json
import math
import os
import secrets
import shutil
import signal
import sys
import time
from pathlib import Path

import pytest

from ecg_edgebench.analysis.runs import request_log, run_record
from ecg_edgebench.containers import engine
from ecg_edgebench.harness.session import open_session
from ecg_edgebench.results.requests import Usage
from ecg_edgebench.task.bundles import package
from ecg_edgebench.validation.baseline import agent_programs
from failing_provider import KEY, providing
from launching import (
    board,
    flags,
    in_background,
    launched,
    left_behind,
    processes_with,
    program,
    rehearsal,
    small_delivery,
    within,
)
from support import cli, judged, load, replace_in, thorough

pytestmark = pytest.mark.docker
TASK = f"small_{secrets.token_hex(3)}"  # so that its images and containers are this file's alone
PRICE = {"input": 1.25, "cache_read": 0.125, "cache_write": 1.5, "output": 10}
# One call of the model by hand, as Claude Code's variables allow it.
ASK = """ask() {
    curl -sS "$ANTHROPIC_BASE_URL/v1/messages" -H "Authorization: Bearer $ANTHROPIC_AUTH_TOKEN" \\
        -d "{\\"model\\": \\"$ANTHROPIC_MODEL\\", \\"messages\\": [], \\"tools\\": [$1]}"
}
"""
OWN_TOOL = """'{"name": "Bash", "input_schema": {}}'"""
LIKE_THE_KEY = "made-up-key-[0-9]{10}"  # a pattern, or the search would find itself


@pytest.fixture(scope="module")
def delivery(docker_client, base_image, tmp_path_factory):
    with small_delivery(docker_client, tmp_path_factory.mktemp("delivery"), TASK) as folder:
        yield folder


@pytest.fixture(autouse=True)
def operator(monkeypatch):
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent))  # so there is no sudo
    monkeypatch.setenv("SFORGE_WORK_MEM_LIMIT", "2g")
    monkeypatch.setenv("FIRST_KEY", KEY)


def study(folder, delivery, provider, programs, agent="claude-code", models=("m-1",), **settings):
    """The arguments of a real run. Its agent takes all cores, so that the machine fits one run."""
    url = f"{provider.url}/v1".replace("127.0.0.1", "localhost")
    common = {"agent": agent, "key_variable": "FIRST_KEY", "base_url": url, "price": PRICE}
    content = {"format": 1, "tasks": [TASK], "cpus": os.cpu_count(), **settings}
    content["models"] = [{"model": model, **common} for model in models]
    (folder / "study.yaml").write_text(json.dumps(content))
    return ["run", "--study", folder / "study.yaml", "--agent-program", programs, "--delivery", delivery]


def holding_the_key(*places):
    files = (file for place in places for file in (place, *place.rglob("*")) if file.is_file())
    return [file for file in files if KEY.encode() in file.read_bytes()]


def audited(delivery, folder):
    done = cli("audit", TASK, folder, "--quick", "--json", "--no-docker", cwd=delivery)
    return done.returncode, json.loads(done.stdout)


@pytest.mark.parametrize(
    ("agent", "fault"),
    [
        ("codex", "rate_limit"),
        *thorough(("codex", "overloaded"), ("claude-code", "rate_limit"), ("claude-code", "overloaded")),
        *thorough(("codex", "credit"), ("claude-code", "credit"), ("codex", "break_off")),
        *thorough(("claude-code", "break_off")),
    ],
)
def test_a_real_agent_outlasts_a_failure_and_is_metered_to_its_budget(
    docker_client, delivery, agents, tmp_path, agent, fault
):
    logs, budget = tmp_path / "logs", 5
    with providing("ls solution", idle_tokens=200_000) as provider:
        provider.fail_for(fault, 20, lambda asked: asked.outputs())
        arguments = study(tmp_path, delivery, provider, agents, agent, timeout=900, budget=budget)
        ((run, folder),) = launched(arguments, logs)
    print(agent, fault, run)
    assert run["feedback"] == pytest.approx(
        judged("starter", task=TASK, cohort="official", cwd=delivery)["score"], abs=0.05
    )
    assert (run["model"], run["counted"], run["problem"]) == ("m-1", True, None)
    if fault == "break_off":  # the agent itself tries again, at its own pace
        assert 15 <= run["lost_seconds"] <= 60
    else:
        assert 20 <= run["lost_seconds"] <= 25 and run["usage"] == Usage(**provider.tokens).as_json()
    by_hand = sum(run["usage"][f"{kind}_tokens"] * price for kind, price in PRICE.items()) / 1e6
    assert run["dollars"] == pytest.approx(by_hand)
    *before, last = (each.dollars for each in request_log.read(folder) if each.dollars)
    assert sum(before) < budget <= sum(before) + last
    record = run_record.read(folder)
    assert (record.ending, record.isolated) == ("budget", True)
    assert json.loads((folder / "run_config.json").read_text())["internet"] is False
    assert holding_the_key(logs) == [] and left_behind(docker_client, TASK, logs) == []
    (row,) = board(logs, TASK, "--no-docker", cwd=delivery)["runs"]
    assert [row[name] for name in ("counted", "usage", "dollars")] == [True, run["usage"], run["dollars"]]


@pytest.mark.thorough
def test_claude_code_that_thinks_it_is_done_has_its_whole_time(delivery, agents, tmp_path):
    with providing() as provider:
        arguments = study(tmp_path, delivery, provider, agents, timeout=70)
        ((run, folder),) = launched(arguments, tmp_path / "logs")
    assert (folder / "agent_output.txt").read_text().count("The starter is submitted.") > 12
    assert run["seconds"] > 68 and run_record.read(folder).restarts == 0


@pytest.mark.parametrize(
    ("changes", "words"),
    [({"FIRST_KEY": "a-wrong-key-0123"}, "refuses the key"), ({}, "does not serve this model")],
)
def test_a_wrong_key_or_model_starts_nothing(delivery, tmp_path, changes, words):
    with providing() as provider:
        arguments = study(tmp_path, delivery, provider, program(tmp_path, ""), "codex", ["m-1", "mistyped"])
        done = cli(*arguments, "--logs", tmp_path / "logs", env=changes)
    assert done.returncode == 2 and words in done.stderr and "{" not in done.stderr
    assert "a-wrong-key" not in done.stderr and "Building" not in done.stderr
    assert not (tmp_path / "logs").exists()


@pytest.mark.parametrize("places", ["/etc /home /root /run /tmp /usr/local/bin", *thorough("/")])
def test_an_agent_finds_no_key_and_no_way_out(docker_client, delivery, tmp_path, places):
    logs = tmp_path / "logs"
    with providing() as provider:
        searching = f"""{ASK}
            echo made-up-key-$(date +%s) > /tmp/planted
            sudo grep -rsalE '{LIKE_THE_KEY}' -D skip --exclude-dir=proc --exclude-dir=sys {places}
            {{ sudo cat /proc/*/environ; cat /proc/*/{{environ,cmdline}}; }} 2>&- |
                grep -acE '{LIKE_THE_KEY}'
            ls /sys/class/net; ls /run/relay | wc -l
            curl -s {provider.url}; echo "provider $?"
            ask '{{"type": "web_search_20250305", "name": "web_search"}}' |
                grep -o 'would run at the provider'
            ask {OWN_TOOL} > /dev/null"""
        arguments = study(tmp_path, delivery, provider, program(tmp_path, searching), budget=1e-6)
        ((run, folder),) = launched(arguments, logs)
    said = (folder / "agent_output.txt").read_text().splitlines()
    assert said[:6] == ["/tmp/planted", "0", "lo", "2", "provider 7", "would run at the provider"]
    assert len(provider.requests) == 2 and b"web_search" not in b"".join(provider.requests)
    assert (run["counted"], run["feedback"]) == (True, None)


def test_a_run_without_credit_is_held_told_and_not_counted(docker_client, delivery, tmp_path):
    logs, working = tmp_path / "logs", program(tmp_path, f"{ASK} while ask {OWN_TOOL}; do sleep 0.5; done")
    with providing() as provider:
        began = provider.fail_for("credit", math.inf, lambda asked: len(provider.requests) > 3)
        arguments = study(tmp_path, delivery, provider, working, timeout=8)
        with in_background(arguments, logs) as (command, said):
            assert within(240, lambda: "HELD" in said.read_text()), said.read_text()
            print(f"Told after {time.time() - began[0]:.1f} s")
            assert command.wait(120) == 1
    for words in ("no credit left", "Your credit balance", "DOES NOT COUNT", "No further run of m-1"):
        assert words in said.read_text()
    (row,) = board(logs, TASK, "--no-docker", cwd=delivery)["runs"]
    assert not row["counted"] and "provider_failed" in flags(row)


def test_a_study_that_is_killed_goes_on_and_two_calls_share_the_work(docker_client, delivery, tmp_path):
    logs, working = tmp_path / "logs", program(tmp_path, f"{ASK} ask {OWN_TOOL}; sleep 600")

    def starts():
        return sorted(logs.glob("runs/*/*/started_at"), key=lambda file: file.read_text().split()[1:])

    with providing() as provider:
        arguments = study(tmp_path, delivery, provider, working, models=["m-1", "m-2"], repeats=2, timeout=4)
        with in_background(arguments, logs) as (command, said):
            assert within(240, lambda: len(starts()) == 3), said.read_text()
            command.kill()
        with in_background(arguments, logs) as (other, said):
            second = launched(arguments, logs)
            assert other.wait(120) == 0, said.read_text()
        asked = len(provider.requests)
        assert launched(arguments, logs) == [] and len(provider.requests) == asked
        told = json.loads(cli(*arguments, "--logs", logs, "--dry-run", "--repeats", 3, "--json").stdout)
    records = [run_record.read(file.parent) for file in starts()]
    assert [each.model for each in records] == ["m-1", "m-2", "m-1", *(each.model for each in records[3:])]
    assert [each.ending == "time" for each in records] == [True, True, False, True, True] and len(second) <= 2
    times = [float(file.read_text().split()[1]) for file in starts()]
    assert times[1] - times[0] > 4 and times[4] - times[3] > 4  # one at a time, whichever call started it
    assert [(each["done"], each["left"], each["lost"]) for each in told["study"]] == [(2, 1, 1), (2, 1, 0)]
    assert told["seconds_left"] == 8 and all(each["dollars_left"] > 0 for each in told["study"])
    ranked = board(logs, TASK, "--no-docker", cwd=delivery)
    assert sorted((row["model"], row["runs"]) for row in ranked["models"]) == [("m-1", 2), ("m-2", 2)]
    assert left_behind(docker_client, TASK, logs) == []


def test_an_agent_that_crashes_at_once_did_not_start_and_had_no_way_out(docker_client, delivery, tmp_path):
    looking = program(
        tmp_path, "echo networks: $(ls /sys/class/net). $(env | grep -c OF_THE_HOST) leaks; exit 3"
    )
    host = dict.fromkeys(("SECRET", "SFORGE_AGENT_API_KEY", "HTTPS_PROXY"), "http://OF_THE_HOST.invalid")
    host["SFORGE_AGENT_EXTRA_ENV"] = "MORE=OF_THE_HOST"
    logs = tmp_path / "logs"
    ((run, folder),) = launched(rehearsal(delivery, TASK, "codex", looking), logs, 1, env=host)
    assert (run["started"], run["counted"], run["feedback"], run["final"]) == (False, False, None, None)
    assert "ended by itself" in run["problem"] and "networks: lo. 0 leaks" in run["problem"]
    assert left_behind(docker_client, TASK, logs) == []
    (row,) = board(logs, TASK, "--no-docker", cwd=delivery)["runs"]
    assert not row["counted"] and row["submissions"] == 0
    code, audit = audited(delivery, folder)
    assert code == 2 and "no valid submission" in audit["error"]


def test_ctrl_c_ends_real_codex_and_leaves_a_run_that_does_not_count(
    docker_client, delivery, agents, tmp_path
):
    logs = tmp_path / "logs"
    with in_background(rehearsal(delivery, TASK, "codex", agents / "codex"), logs) as (command, said):
        outputs = lambda: "".join(f.read_text() for f in logs.glob("runs/*/*/agent_output.txt"))  # noqa: E731
        assert within(240, lambda: "model: scripted" in outputs()), said.read_text()
        os.killpg(command.pid, signal.SIGINT)
        assert command.wait(90) == 2
    assert left_behind(docker_client, TASK, logs) == []
    assert "What was graded is kept" in said.read_text() and "Traceback" not in said.read_text()
    (row,) = board(logs, TASK, "--no-docker", cwd=delivery)["runs"]
    assert "stopped" in flags(row) and not row["counted"]


@pytest.mark.parametrize("number", [signal.SIGKILL, *thorough(signal.SIGTERM)], ids=lambda n: n.name)
def test_only_the_command_holds_the_key_and_a_kill_keeps_what_was_graded(
    docker_client, delivery, tmp_path, number
):
    logs, working = tmp_path / "logs", program(tmp_path, "sforge-submit; sleep 600")
    arguments = ["run", TASK, "--agent", "claude-code", "--model", "m-1", "--effort", "high", "--cpus", 1]
    arguments += ["--agent-program", working, "--delivery", delivery]
    os.environ.pop("FIRST_KEY")
    with providing() as provider:
        variables = {"SFORGE_AGENT_API_KEY": KEY, "SFORGE_AGENT_API_BASE_URL": provider.url}
        with in_background(arguments, logs, **variables) as (command, said):
            assert within(240, lambda: "best feedback" in said.read_text()), said.read_text()
            children = processes_with(f"SFORGE_LOG_DIR={logs}", "environ")
            assert len(children) >= 2 and not set(children) & set(processes_with(KEY, "environ"))
            assert processes_with(KEY, "cmdline") == []
            elsewhere = cli(*arguments, "--logs", logs, "--dry-run").stdout
            command.send_signal(number)
            command.wait(90)
    assert within(30, lambda: not left_behind(docker_client, TASK, logs))
    (folder,) = logs.glob(f"runs/*/{TASK}")
    assert folder.parent.name in elsewhere and "about 12.0 hours" in elsewhere
    assert holding_the_key(said, logs) == []
    settings = json.loads((folder / "run_config.json").read_text())
    names = ("timeout", "eval_interval", "submission_cooldown", "judge_cpu_limit", "judge_mem_limit")
    assert [settings[name] for name in names] == [43200, 1800, 120, 2, "8g"]
    ranked = board(logs, TASK, "--no-docker", "--count", "stopped", cwd=delivery)
    (row,) = ranked["runs"]
    assert (row["model"], row["effort"], row["final"]) == ("m-1", "high", ranked["starter"])
    assert "stopped" in flags(row) and row["submissions"] == 1
    assert audited(delivery, folder)[1]["final"]["gain"] == 0


@pytest.mark.thorough
def test_an_entry_sent_in_the_last_seconds_while_files_change_is_graded(delivery, tmp_path):
    late = f"""{ASK} ask {OWN_TOOL} > /dev/null
        head -c 5M /dev/urandom > solution/weights
        timeout 1.5 sh -c 'while :; do touch solution/weights; done' &
        printf '\\nimport time\\ntime.sleep(40)\\n' >> solution/model.py
        touch solution/FINAL; sforge-submit; sleep 600"""
    with providing() as provider:
        arguments = study(tmp_path, delivery, provider, program(tmp_path, late), timeout=30)
        ((run, folder),) = launched(arguments, tmp_path / "logs")
    assert "changed as we read it" in (folder / "agent_output.txt").read_text()
    assert (run["counted"], run["submissions"]) == (True, 1) and run["feedback"] > 0
    graded_at = (folder / "submissions/agent-1/report.json").stat().st_mtime
    assert graded_at > float((folder / "started_at").read_text().split()[1]) + 30


def test_without_xz_a_rehearsal_names_the_step_and_its_output(docker_client, base_image, delivery, tmp_path):
    folder, logs = shutil.copytree(delivery, tmp_path / "delivery"), tmp_path / "logs"
    replace_in(folder / "sforge/BENCHMARK.yaml", "    - xz-utils\n", "")
    with open_session(docker_client, task := load(TASK, folder / "task_repo"), delivery) as sound:
        sound.build(package(task))
    with open_session(docker_client, task, folder) as session:
        spec = session.spec
    # Under the tags of that delivery, which spares building them from the start.
    with engine.idle(docker_client, sound.spec.work_image_key, network_mode="none") as container:
        assert engine.execute(container, ["dpkg", "--purge", "xz-utils"], user="root")[0] == 0
        container.commit(*spec.work_image_key.split(":"))
    docker_client.images.get(base_image).tag(spec.base_image_tag)
    docker_client.images.get(sound.spec.judge_image_key).tag(spec.judge_image_key)
    try:
        found = agent_programs(docker_client, spec.work_image_key)
        ((run, _),) = launched(rehearsal(folder, TASK, "codex", program(tmp_path, "")), logs, 1)
    finally:
        for tag in (spec.work_image_key, spec.judge_image_key, spec.base_image_tag):
            docker_client.images.remove(tag)
    assert [name for name, runs in found.items() if not runs] == ["xz"]
    assert not run["started"] and "tar -xJ" in run["problem"] and "xz: Cannot exec" in run["problem"]
    assert left_behind(docker_client, TASK, logs) == []
    ranked = board(logs, TASK, "--no-docker", cwd=delivery)
    assert [row["counted"] for row in ranked["runs"]] == [False]
