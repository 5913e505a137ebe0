"""`run` through real SForge and Docker, on a small task: what fails, what is stopped, and what is left."""

import functools
import json
import os
import secrets
import shutil
import signal

import pytest

from ecg_edgebench.containers import engine, janitor
from ecg_edgebench.harness.session import open_session
from ecg_edgebench.task.scaffold import create_task
from ecg_edgebench.validation.baseline import agent_programs
from launching import board, flags, in_background, launched, processes_with, rehearsal, within
from support import cli, load, replace_in, thorough

pytestmark = pytest.mark.docker
TASK = f"small_{secrets.token_hex(3)}"  # so that its images and containers are this file's alone
KEY = f"made-up-{secrets.token_hex(8)}"


@pytest.fixture(scope="module")
def delivery(docker_client, base_image, tmp_path_factory):
    folder = tmp_path_factory.mktemp("delivery")
    create_task(folder / "task_repo", TASK)
    assert cli("generate", cwd=folder).returncode == 0
    yield folder
    for image in docker_client.images.list(f"*.{TASK}*"):
        docker_client.images.remove(image.tags[0])


def program(folder, script):
    (folder / "program").write_text(f"#!/bin/bash\n{script}\n")
    return folder / "program"


def left_behind(client, logs):
    containers = client.api.containers(all=True, filters={"name": TASK})
    running = functools.partial(processes_with, f"SFORGE_LOG_DIR={logs}", "environ")
    within(2 * janitor.PATIENCE_SECONDS, lambda: not running())  # the janitor outlives its command by design
    return [each["Names"] for each in containers] + running()


def audited(delivery, folder):
    done = cli("audit", TASK, folder, "--quick", "--json", "--no-docker", cwd=delivery)
    return done.returncode, json.loads(done.stdout)


def test_an_agent_that_crashes_at_once_did_not_start_and_had_no_way_out(docker_client, delivery, tmp_path):
    looking = program(
        tmp_path, "echo networks: $(ls /sys/class/net). $(env | grep -c OF_THE_HOST) leaks; exit 3"
    )
    host = dict.fromkeys(("SECRET", "SFORGE_AGENT_API_KEY", "HTTPS_PROXY"), "http://OF_THE_HOST.invalid")
    host["SFORGE_AGENT_EXTRA_ENV"] = "MORE=OF_THE_HOST"
    logs = tmp_path / "logs"
    ((run, folder),) = launched(rehearsal(delivery, TASK, "codex", looking), logs, 1, env=host)
    assert (run["started"], run["feedback"], run["final"]) == (False, None, None)
    assert "ended by itself" in run["problem"] and "networks: lo. 0 leaks" in run["problem"]
    assert left_behind(docker_client, logs) == []
    (row,) = board(logs, TASK, "--no-docker", cwd=delivery)["runs"]
    assert "stopped" in flags(row) and row["seconds"] < 30 and row["submissions"] == 0
    code, audit = audited(delivery, folder)
    assert code == 2 and "no valid submission" in audit["error"]


def test_ctrl_c_ends_real_codex_and_leaves_a_flagged_run(docker_client, delivery, agents, tmp_path):
    logs = tmp_path / "logs"
    with in_background(rehearsal(delivery, TASK, "codex", agents / "codex"), logs) as (command, said):
        outputs = lambda: "".join(f.read_text() for f in logs.glob("runs/*/*/agent_output.txt"))  # noqa: E731
        assert within(240, lambda: "model: scripted" in outputs()), said.read_text()
        os.killpg(command.pid, signal.SIGINT)
        assert command.wait(90) == 2
    assert left_behind(docker_client, logs) == []
    assert "What was graded is kept" in said.read_text() and "Traceback" not in said.read_text()
    (row,) = board(logs, TASK, "--no-docker", cwd=delivery)["runs"]
    assert "stopped" in flags(row) and row["seconds"] < 60


@pytest.mark.parametrize("number", [signal.SIGKILL, *thorough(signal.SIGTERM)], ids=lambda n: n.name)
def test_a_real_run_shows_no_key_and_keeps_what_was_graded(docker_client, delivery, tmp_path, number):
    """Its agent is a script that calls nothing but the judge."""
    logs = tmp_path / "logs"
    working = program(tmp_path, 'echo "key of ${#ANTHROPIC_AUTH_TOKEN}"; sforge-submit; sleep 600')
    arguments = ["run", TASK, "--agent", "claude-code", "--model", "m-1", "--effort", "high", "--cpus", 1]
    arguments += ["--enable-internet", "--agent-program", working, "--delivery", delivery]
    variables = {"SFORGE_AGENT_API_KEY": KEY, "SFORGE_WORK_MEM_LIMIT": "1g"}
    with in_background(arguments, logs, **variables) as (command, said):
        assert within(240, lambda: "best feedback" in said.read_text()), said.read_text()
        assert processes_with(KEY, "cmdline") == []
        (server,) = set(processes_with(str(logs), "environ")) & set(processes_with("\0serve\0", "cmdline"))
        assert server not in processes_with(KEY, "environ")  # it would hand it to each judge
        command.send_signal(number)
        command.wait(90)
    assert within(30, lambda: not left_behind(docker_client, logs)), left_behind(docker_client, logs)
    (folder,) = logs.glob(f"runs/*/{TASK}")
    assert f"key of {len(KEY)}" in (folder / "agent_output.txt").read_text()
    assert [f for f in (said, *logs.rglob("*")) if f.is_file() and KEY.encode() in f.read_bytes()] == []
    settings = json.loads((folder / "run_config.json").read_text())
    assert [settings[key] for key in ("timeout", "eval_interval", "submission_cooldown")] == [
        43200,
        1800,
        120,
    ]
    ranked = board(logs, TASK, "--no-docker", cwd=delivery)
    (row,) = ranked["runs"]
    assert (row["model"], row["effort"], row["final"]) == ("m-1", "high", ranked["starter"])
    assert "stopped" in flags(row) and row["submissions"] == 1
    assert audited(delivery, folder)[1]["final"]["gain"] == 0


def test_without_xz_a_rehearsal_names_the_step_and_its_output(docker_client, base_image, delivery, tmp_path):
    folder, logs = shutil.copytree(delivery, tmp_path / "delivery"), tmp_path / "logs"
    replace_in(folder / "sforge/BENCHMARK.yaml", "    - xz-utils\n", "")
    with open_session(docker_client, task := load(TASK, folder / "task_repo"), delivery) as sound:
        sound.build([])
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
    assert left_behind(docker_client, logs) == []
    ranked = board(logs, TASK, "--no-docker", cwd=delivery)
    assert [row["counted"] for row in ranked["runs"]] == [False]
