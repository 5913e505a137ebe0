"""What `run` reads and refuses beforehand, and its scripted model."""

import dataclasses
import os
import shutil
from types import SimpleNamespace

import pytest
import yaml

from ecg_edgebench import releases
from ecg_edgebench.delivery import sforge1
from ecg_edgebench.errors import CannotDo
from ecg_edgebench.files import write_tree
from ecg_edgebench.harness import agent_program, agents
from ecg_edgebench.harness.plan import Model, Plan
from ecg_edgebench.harness.session import delivered_files
from ecg_edgebench.prices import Price
from ecg_edgebench.studies import preflight, providers, scripted_model, study_file
from ecg_edgebench.studies.scripted_replies import Responses
from ecg_edgebench.task.bundles import package
from ecg_edgebench.validation.programs import FOR_SUBMITTING, needed
from support import MITBIH, load, replace_in

CLAUDE = Model(agents.find("claude-code"), "claude-x[1m]")
STUDY = """format: 1
tasks: [mitbih, ecg_compression]
repeats: 3
budget: 200
models:
  - {agent: claude-code, model: one, effort: High, key_variable: FIRST_KEY}
  - {agent: Codex, model: two, key_variable: SECOND_KEY, base_url: "http://localhost:8000/v1",
     price: {input: 1.25, cache_read: 0.125, cache_write: 1.25, output: 10}}
"""


def machine(cores=8, gib=64, arch="amd64"):
    info = {"NCPU": cores, "MemTotal": gib << 30, "DockerRootDir": "/not/here"}
    return SimpleNamespace(info=lambda: info, version=lambda: {"Arch": arch})


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    folder, packaged = tmp_path_factory.mktemp("delivery"), package(load(MITBIH), "official")
    write_tree(folder, delivered_files(packaged))
    return Plan([packaged], [CLAUDE], folder, folder / "logs")


@pytest.fixture(autouse=True)
def fit_machine(monkeypatch):
    for name in [
        name for name in os.environ if name.startswith("SFORGE_") or name.upper().endswith("_PROXY")
    ]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("SFORGE_AGENT_API_KEY", "made-up-key")
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=100 << 30))


def refusals(plan, client=None, **changes):
    with pytest.raises(CannotDo) as refused:
        preflight.fitted(dataclasses.replace(plan, **changes), client or machine())
    assert "made-up-key" not in str(refused.value)
    return str(refused.value).splitlines()[1:]


def only(agent="claude-code", name=CLAUDE.name, **more):
    return {"models": [Model(agents.find(agent), name, **more)]}


@pytest.mark.parametrize(
    "changes",
    [
        {"repeats": 64},
        only("codex"),
        only(base_url="http://localhost:9090"),
        only(price=Price(input=1, output=2)) | {"budget": 5},
        only(name="claude-opus-4-6[1m]") | {"budget": 5},
    ],
)
def test_a_machine_that_fits_one_run_gets_the_plan_even_behind_a_proxy(sound, monkeypatch, changes):
    monkeypatch.setenv("HTTPS_PROXY", "http://proxy.invalid")
    plan = dataclasses.replace(sound, **changes)
    assert preflight.fitted(plan, machine(cores=4, gib=24))[0] == plan


@pytest.mark.parametrize(
    ("changes", "client", "variables", "fix"),
    [
        ({}, machine(cores=2), {}, "lower --cpus"),
        ({"cpus": 1}, machine(cores=1), {}, "needs 2"),
        ({}, machine(gib=20), {}, "SFORGE_WORK_MEM_LIMIT"),
        ({"timeout": 5 * 86400}, None, {}, "a run may write 245"),
        ({}, machine(arch="arm64"), {}, "Node for x64 only"),
        ({}, None, {"SFORGE_AGENT_API_KEY": " "}, "Set SFORGE_AGENT_API_KEY"),
        (only(key_variable="NOT_SET"), None, {}, "Set NOT_SET"),
        ({}, None, {"SFORGE_AGENT_API_KEY": "made-up-key\r"}, "the key alone"),
        ({}, None, {"SFORGE_AGENT_EXTRA_ENV": "ANTHROPIC_MODEL=other"}, "another model"),
        ({}, None, {"SFORGE_AGENT_EXTRA_ENV": "CLAUDE_CODE_SUBAGENT_MODEL=other"}, "another model"),
        ({}, None, {"SFORGE_AGENT_EXTRA_ENV": "HEADER=Bearer made-up-key"}, "give the agent a key"),
        ({}, None, {"SFORGE_AGENT_EXTRA_ENV": "ANTHROPIC_BASE_URL=http://x"}, "or a provider"),
        (only(base_url="api.invalid/v1"), None, {}, "https://"),
        (only(base_url="https://me:made-up-key@api.invalid"), None, {}, "no login"),
        (only("opencode", "deepseek/chat"), None, {}, "where"),
        (only(name="$(reboot)"), None, {}, "no model's name"),
        (only(name=""), None, {}, "no model's name"),
        ({"budget": 5}, None, {}, "needs a price"),
        ({"backend": "k8s"}, None, {}, "--judge-host"),
        (only("opencode") | {"rehearsal": True}, None, {}, "codex or claude-code"),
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
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=1 << 30))
    edited = shutil.copytree(sound.delivery, tmp_path / "edited")
    (edited / "sforge/BENCHMARK.yaml").write_text("name: other\n")
    monkeypatch.delenv("SFORGE_AGENT_API_KEY")
    told = refusals(sound, machine(cores=2), delivery=edited)
    words = ["no key", "generate", "2 cores", "1.0 GiB free"]
    assert [word in line for word, line in zip(words, told, strict=True)] == [True] * 4
    plan, _ = preflight.fitted(dataclasses.replace(sound, rehearsal=True, delivery=edited), machine(cores=2))
    assert plan.record(CLAUDE, plan.packages[0]).cpus == 2
    assert capsys.readouterr().err.count("a real run would be refused") == 3


def test_a_wheel_is_no_program_and_a_folder_no_delivery(sound, tmp_path):
    (wheel := tmp_path / "codex.whl").write_bytes(b"PK\3\4")
    told = refusals(sound, programs={"claude": wheel}, delivery=tmp_path, rehearsal=True)
    assert "not its wheel" in told[0] and "check --delivery" in told[1]
    with pytest.raises(CannotDo, match="Did you mean 'claude-code'"):
        agents.find("claude")
    with pytest.raises(CannotDo, match="holds claude and codex"):
        agent_program.by_name(wheel, {"codex", "claude"})


@pytest.mark.parametrize(
    ("cores", "gib", "jobs", "fitting"),
    [(4, 24, None, 1), (16, 96, None, 2), (64, 80, None, 3), (64, 512, 2, 2)],
)
def test_each_run_has_room_for_its_judge(sound, cores, gib, jobs, fitting):
    plan, capacity = preflight.fitted(dataclasses.replace(sound, jobs=jobs), machine(cores, gib))
    run = plan.record(CLAUDE, plan.packages[0])
    assert capacity.holds([run] * fitting) and not capacity.holds([run] * (fitting + 1))


def test_runs_wait_for_room_for_their_archives(sound):
    plan, capacity = preflight.fitted(sound, machine(64, 512))
    run = plan.record(CLAUDE, plan.packages[0])
    assert capacity.holds([run] * 3) and not capacity.holds([run] * 4)  # 29 of 100 GiB each


def test_a_task_that_needs_more_than_the_official_machine_gets_it(new_task, sound):
    replace_in(new_task.folder / "task.yaml", "limits:\n", "limits:\n  cpus: 8\n")
    large = package(load("mine", new_task.repo.root), "official")
    experiment = yaml.safe_load(sforge1.experiment_text([large, *sound.packages]))
    assert experiment["tasks"] == {"mine": {"work_cpu_limit": 8, "judge_cpu_limit": 8}, MITBIH: {}}
    assert (experiment["defaults"]["work_mem_limit"], experiment["defaults"]["judge_mem_limit"]) == (
        "16g",
        "8g",
    )
    assert "on 8 CPU cores" in sforge1.task_text(large) and sound.record(CLAUDE, large).cpus == 8
    assert dataclasses.replace(sound, cpus=1).record(CLAUDE, large).judge_cpus == 8


@pytest.mark.parametrize(
    ("agent", "name", "base_url", "url", "model", "route"),
    [
        ("claude-code", "claude-x[1m]", None, "https://api.anthropic.com/v1", "claude-x", "messages"),
        ("claude-code-2.1.214", "glm", "https://z.invalid/a/", "https://z.invalid/a/v1", "glm", "messages"),
        ("codex", "gpt", None, "https://api.openai.com/v1", "gpt", "responses"),
        ("codex", "a/b", "http://host.docker.internal:9", "http://127.0.0.1:9", "a/b", "responses"),
        ("opencode", "claude-x", None, "https://api.anthropic.com/v1", "claude-x", "messages"),
        ("opencode", "openai/gpt", None, "https://api.openai.com/v1", "gpt", "responses"),
        ("opencode", "router/a/b", "https://r.invalid/v1", "https://r.invalid/v1", "a/b", "chat/completions"),
    ],
)
def test_each_agents_provider_is_where_the_agent_would_look(
    monkeypatch, agent, name, base_url, url, model, route
):
    monkeypatch.setenv("SFORGE_HTTPS_PROXY", "proxy.invalid:3128")
    monkeypatch.setenv("http_proxy", "http://proxy.invalid")
    provider = providers.provider_of(Model(agents.find(agent), name, base_url=base_url))
    assert (provider.url, provider.model, provider.dialect.route) == (url, model, route)
    assert provider.proxy == (None if "127.0.0.1" in url else "http://proxy.invalid:3128")
    assert provider.is_for_chores("claude-haiku-4-5-20251001") == (agent == "claude-code")
    assert not provider.is_for_chores("claude-opus-4-6") and "made-up-key" not in repr(provider)


def models_in(folder, text=STUDY, agent=None, name=None, effort=None):
    (folder / "study.yaml").write_text(text)
    study = study_file.read(folder / "study.yaml")
    return study_file.chosen_models(study, agent, name, effort, rehearsal=False)


def test_a_study_names_its_models_and_flags_override_it(tmp_path):
    one, two = models_in(tmp_path, "\ufeff" + STUDY.replace("\n", "\r\n"))
    assert (str(one), one.key_variable, one.base_url) == ("one (claude-code, high)", "FIRST_KEY", None)
    assert (str(two), two.price.cache_read, two.base_url) == (
        "two (codex)",
        0.125,
        "http://localhost:8000/v1",
    )
    assert models_in(tmp_path, name="two") == models_in(tmp_path, agent="CODEX") == [two]
    assert [model.effort for model in models_in(tmp_path, effort="low")] == ["low", "low"]
    assert list(map(str, models_in(tmp_path, agent="codex", name="three"))) == ["three (codex)"]
    with pytest.raises(CannotDo, match="no such model"):
        models_in(tmp_path, name="three")


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("FIRST_KEY", "sk-made-up-key", "never the key"),
        ("FIRST_KEY", "madeUpKey0123", "never the key"),
        ("key_variable: FIRST_KEY", "key: sk-made-up-key", "unknown key"),
        ("repeats: 3", "repeat: 3", "Did you mean 'repeats'"),
        ("repeats: 3", "repeats: 0", "repeats"),
        ("repeats: 3", "timeout: 12h", "Seconds for each run"),
        ("budget: 200", "budget: $200", "plain number"),
        ("format: 1", "format: 2", "format: 1"),
        ("input: 1.25, ", "", "price.input: missing"),
        ("agent: Codex, model: two", "agent: claude-code, model: one, effort: high", "twice"),
        ("agent: Codex", "agent: codx", "Did you mean 'codex'"),
        (STUDY, "FIRST_KEY=sk-made-up-key", "is no study"),
    ],
)
def test_a_mistake_in_a_study_is_named_and_no_key_is_quoted(tmp_path, old, new, words):
    with pytest.raises(CannotDo, match=words) as refused:
        models_in(tmp_path, STUDY.replace(old, new))
    assert "made-up-key" not in str(refused.value) and "madeUp" not in str(refused.value)


def test_a_key_does_not_go_to_a_base_url_that_was_meant_for_another(tmp_path, monkeypatch):
    monkeypatch.setenv("SFORGE_AGENT_API_BASE_URL", "https://reseller.invalid")
    with pytest.raises(CannotDo, match="wrong provider"):
        models_in(tmp_path)
    assert models_in(tmp_path, STUDY.replace(", key_variable: FIRST_KEY", ""))[0].base_url.endswith("invalid")


def test_the_release_with_a_public_secret_starts_no_run(monkeypatch):
    monkeypatch.setattr(releases, "identify", lambda package: ("1.0.0", []))
    with pytest.raises(CannotDo, match=r"pip install sforge==1\.1\.0"):
        preflight.require_release()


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
    scripted = scripted_model.ScriptedModel(scripted_model.script("Our prompt", [scripted_model.CHECK]))

    def ask(*outputs, prompt="SForge's words. Our prompt", spoken=False):
        items = [{"role": "user", "content": prompt}, *[{"role": "assistant"}] * spoken]
        items += [{"type": "function_call_output", "output": output} for output in outputs]
        request = {"model": "m", "input": items, "tools": [{"name": "exec_command"}]}
        return scripted.events(Responses(request))[1]["item"]

    return scripted, ask


def test_the_script_waits_for_a_slow_step_and_goes_on_only_after_a_good_one(model):
    scripted, ask = model
    good, slow = "The step ended with status 0.", "Process running with session ID 7"
    assert "score.py --check" in ask()["arguments"]
    assert ask(slow)["name"] == "write_stdin" and '"session_id": 7' in ask(slow)["arguments"]
    assert "touch solution/FINAL" in ask(slow, good)["arguments"]
    assert "sforge-submit" in ask(slow, good, good)["arguments"]
    assert ask(good, good, good)["type"] == "message" and not scripted.is_through
    ask(good, good, good, spoken=True)
    assert (scripted.is_through, scripted.failure) == (True, None)
    assert ask("No module named numpy\nThe step ended with status 1.", spoken=True)["type"] == "message"
    assert "score.py --check" in scripted.failure and "No module" in scripted.failure


def test_an_agent_that_did_not_get_our_prompt_gets_no_step(model):
    scripted, ask = model
    assert ask(prompt="Something else", spoken=True)["type"] == "message"
    assert "did not reach the model" in scripted.failure
