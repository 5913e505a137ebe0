"""What `run` refuses beforehand, its scripted model, and how it reads a run's folder."""

import dataclasses
import json
import os
import shutil
import urllib.request
from types import SimpleNamespace

import pytest

from ecg_edgebench import releases
from ecg_edgebench.errors import CannotDo
from ecg_edgebench.files import write_tree
from ecg_edgebench.harness import proxies
from ecg_edgebench.harness.running import agents, fitness, scripted_model, servers
from ecg_edgebench.harness.running.display import Display
from ecg_edgebench.harness.running.outcome import Watched
from ecg_edgebench.harness.running.plan import Plan
from ecg_edgebench.harness.session import delivered_files
from ecg_edgebench.task.bundles import package
from ecg_edgebench.validation.programs import FOR_SUBMITTING, needed
from support import MITBIH, load, write_run


def machine(cores=8, gib=64, arch="amd64"):
    info = {"NCPU": cores, "MemTotal": gib << 30, "DockerRootDir": "/not/here"}
    return SimpleNamespace(info=lambda: info, version=lambda: {"Arch": arch})


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    folder, packaged = tmp_path_factory.mktemp("delivery"), package(load(MITBIH), "official")
    write_tree(folder, delivered_files(packaged))
    return Plan(
        packages=[packaged],
        delivery=folder,
        logs=folder / "logs",
        agent=agents.find("claude-code"),
        model="claude-x[1m]",
        effort=None,
        repeats=1,
        timeout=None,
        cpus=4,
        backend="docker",
        judge_host=None,
        internet=False,
        rehearsal=False,
        program=None,
    )


@pytest.fixture(autouse=True)
def fit_machine(monkeypatch):
    for name in [name for name in os.environ if name.startswith("SFORGE_") or proxies.is_setting(name)]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("SFORGE_AGENT_API_KEY", "made-up-key")
    monkeypatch.setattr(fitness, "check_iptables_permission", lambda: True)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=100 << 30))


def refusals(plan, client=None, **changes):
    with pytest.raises(CannotDo) as refused:
        fitness.fitted(dataclasses.replace(plan, **changes), client or machine())
    assert "made-up-key" not in str(refused.value)
    return str(refused.value).splitlines()[1:]


def test_a_fit_machine_gets_the_plan_as_it_was_asked_for(sound):
    assert fitness.fitted(sound, machine()) == sound


@pytest.mark.parametrize(
    ("changes", "client", "variables", "fix"),
    [
        ({}, machine(cores=2), {}, "lower --cpus"),
        ({"repeats": 3}, machine(), {}, "too few for 3 agents"),
        ({"repeats": 2}, machine(gib=32), {}, "SFORGE_WORK_MEM_LIMIT"),
        ({}, machine(arch="arm64"), {}, "Node for x64 only"),
        ({}, None, {"SFORGE_AGENT_API_KEY": " "}, "Set SFORGE_AGENT_API_KEY"),
        ({}, None, {"SFORGE_AGENT_API_KEY": "made-up-key\r"}, "the key alone"),
        ({}, None, {"https_proxy": "http://proxy.invalid"}, "sforge proxy"),
        ({}, None, {"SFORGE_AGENT_EXTRA_ENV": "ANTHROPIC_MODEL=other"}, "another model"),
        ({}, None, {"SFORGE_AGENT_API_BASE_URL": "api.invalid/v1"}, "https://"),
        ({}, None, {"SFORGE_AGENT_API_BASE_URL": "http://localhost:9090"}, "host.docker.internal"),
        ({"agent": agents.find("codex")}, None, {}, "Set SFORGE_AGENT_API_BASE_URL"),
        ({"model": "$(reboot)"}, None, {}, "no model's name"),
        ({"model": ""}, None, {}, "no model's name"),
        ({"backend": "k8s"}, None, {}, "--judge-host"),
        ({"agent": agents.find("opencode"), "rehearsal": True}, None, {}, "codex or claude-code"),
        ({"backend": "k8s", "judge_host": "h", "rehearsal": True, "internet": True}, None, {}, "Leave out"),
    ],
)
def test_what_would_fail_or_mislead_is_refused_with_its_fix(
    sound, monkeypatch, changes, client, variables, fix
):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    (refusal,) = refusals(sound, client, **changes)
    assert fix in refusal


def test_all_that_is_wrong_is_told_at_once_and_only_warns_a_rehearsal(sound, monkeypatch, capsys, tmp_path):
    monkeypatch.setattr(fitness, "check_iptables_permission", lambda: False)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=1 << 30))
    edited = shutil.copytree(sound.delivery, tmp_path / "edited")
    (edited / "sforge/BENCHMARK.yaml").write_text("name: other\n")
    told = refusals(sound, machine(cores=2), delivery=edited)
    words = ["generate", "sudo iptables", "2 cores", "1.0 GiB free"]
    assert [word in line for word, line in zip(words, told, strict=True)] == [True] * 4
    monkeypatch.delenv("SFORGE_AGENT_API_KEY")
    plan = fitness.fitted(dataclasses.replace(sound, rehearsal=True, delivery=edited), machine(cores=2))
    assert (plan.cpus, plan.sealed) == (2, True)
    assert capsys.readouterr().err.count("a real run would be refused") == 4


def test_a_wheel_is_no_program_and_a_folder_no_delivery(sound, tmp_path):
    (wheel := tmp_path / "codex.whl").write_bytes(b"PK\3\4")
    told = refusals(sound, program=wheel, delivery=tmp_path, rehearsal=True)
    assert "not its wheel" in told[0] and "check --delivery" in told[1]
    with pytest.raises(CannotDo, match="Did you mean 'claude-code'"):
        agents.find("claude")


def test_the_release_with_a_public_secret_starts_no_run(monkeypatch):
    monkeypatch.setattr(releases, "identify", lambda package: ("1.0.0", []))
    with pytest.raises(CannotDo, match=r"pip install sforge==1\.1\.0"):
        fitness.require_release()


def test_the_programs_are_read_from_the_install_commands():
    assert needed(agents.install_commands()) == sorted(
        {*FOR_SUBMITTING, "cat", "chown", "mkdir", "sudo", "xz"}
    )
    later = (
        "sudo -E bash -c 'A=1 && wget -q $A | tar -xj'\nif [ -n x ]; then cat > f << EOF\nno program\nEOF\nfi"
    )
    assert set(needed([later])) - set(FOR_SUBMITTING) == {"sudo", "wget", "bzip2", "cat"}


@pytest.fixture
def model(monkeypatch):
    monkeypatch.setattr(scripted_model, "IDLE_SECONDS", 0)
    scripted = scripted_model.ScriptedModel({"t": scripted_model.script("Our prompt", scores_locally=True)})
    with servers.serving("127.0.0.1", scripted.handler()) as port:

        def ask(*outputs, prompt="SForge's words. Our prompt", spoken=False):
            items = [{"role": "user", "content": prompt}, *[{"role": "assistant"}] * spoken]
            items += [{"type": "function_call_output", "output": output} for output in outputs]
            request = {"model": "m", "input": items, "tools": [{"name": "exec_command"}]}
            url = f"http://127.0.0.1:{port}/r/responses"
            with urllib.request.urlopen(url, json.dumps(request).encode()) as response:
                return json.loads(response.read().splitlines()[4].removeprefix(b"data: "))["item"]

        yield scripted, ask


def test_the_script_waits_for_a_slow_step_and_goes_on_only_after_a_good_one(model):
    scripted, ask = model
    good, slow = "The step ended with status 0.", "Process running with session ID 7"
    assert "score.py --check" in ask()["arguments"]
    assert (ask(slow)["name"], json.loads(ask(slow)["arguments"])["session_id"]) == ("write_stdin", 7)
    assert "touch solution/FINAL" in ask(slow, good)["arguments"]
    assert "sforge-submit" in ask(slow, good, good)["arguments"]
    assert ask(good, good, good)["type"] == "message" and scripted.ended == {}
    ask(good, good, good, spoken=True)
    assert scripted.ended == {("r", "t"): None}
    assert ask("No module named numpy\nThe step ended with status 1.", spoken=True)["type"] == "message"
    assert "score.py --check" in scripted.ended["r", "t"] and "No module" in scripted.ended["r", "t"]


def test_an_agent_that_did_not_get_our_prompt_gets_no_step(model):
    scripted, ask = model
    assert ask(prompt="Something else", spoken=True)["type"] == "message"
    assert "did not reach the model" in scripted.ended["r", "t"]


def test_a_repeat_that_fails_is_told_at_once_and_without_the_key(tmp_path, capsys):
    run, display = Watched(load(MITBIH), tmp_path), Display(600)
    display.update([run])
    display.update([run])
    (tmp_path / "run_agent.log").write_text(
        "now - ERROR - Error: Install command failed: x\nmade-up-key is bad"
    )
    display.update([run])
    first, second = capsys.readouterr().err.splitlines()
    assert "installing" in first and "DID NOT START" in second
    assert run.state().problem == "Install command failed: x\n<the key> is bad"


@pytest.mark.parametrize(
    ("seconds", "timed_out", "restarts", "submitted", "started", "has_problem"),
    [
        (43200, True, 0, False, True, False),
        (43200, True, 3, False, True, False),
        (60, True, 12, False, False, True),  # as with a wrong key, under a short time-out
        (900, False, 100, False, False, True),
        (900, False, 100, True, True, True),
    ],
)
def test_an_agent_that_only_crashes_did_not_start(
    tmp_path, seconds, timed_out, restarts, submitted, started, has_problem
):
    folder = write_run(tmp_path, MITBIH, [(b"", 40, 0.1, "agent-1" if submitted else "auto-1")]) / MITBIH
    (folder / "final_result.json").write_text(
        json.dumps({"runtime_seconds": seconds, "timed_out": timed_out})
    )
    (folder / "run_agent.log").write_text("some time - INFO - Resuming agent (attempt\n" * restarts)
    state = Watched(load(MITBIH), folder).state()
    assert (state.started, bool(state.problem), state.feedback) == (started, has_problem, 40)
