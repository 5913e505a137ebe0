"""Whatever would make SForge fail or mislead, found before anything is built or paid for."""

import dataclasses
import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path

import docker
from docker.errors import DockerException
from docker.utils import parse_bytes
from sforge.harness.config import SForgeConfig, load_config
from sforge.harness.network_isolation import check_iptables_permission

from ecg_edgebench import paths, releases
from ecg_edgebench.containers import engine
from ecg_edgebench.delivery import generated
from ecg_edgebench.errors import CannotDo, progress
from ecg_edgebench.harness.running import agents
from ecg_edgebench.harness.running.agents import KEY_VARIABLE, URL_VARIABLE
from ecg_edgebench.harness.running.plan import Plan
from ecg_edgebench.harness.session import delivered_files
from ecg_edgebench.task import benchmark

LEAST_GIB = 5  # for the agents' programs, their files and their logs
_MODEL = re.compile(r"\w[\w.:/@+\[\]-]{0,199}", re.ASCII)  # SForge writes it into a shell script
_FEWER = "Start fewer tasks or repeats at once"


def require_release() -> None:
    version, differing = releases.identify(releases.locate())
    if version != releases.FOR_RUNS or differing:
        found = f"a changed {version}" if differing else version
        raise CannotDo(f"Runs need SForge {releases.FOR_RUNS}, and this is {found}. {releases.INSTALL_HINT}")


def _request(plan: Plan) -> Iterator[str]:
    if not _MODEL.fullmatch(plan.model):
        yield f"{plan.model!r:.80} is no model's name. Give --model the name that the provider's API takes."
    if plan.rehearsal and agents.program(plan.agent) not in (agents.CODEX, agents.CLAUDE):
        yield f"The scripted model cannot serve {plan.agent.name}. Rehearse with codex or claude-code."
    if plan.program:
        with plan.program.open("rb") as file:
            if not file.read(4).startswith((b"\x7fELF", b"#!")):
                yield (
                    f"{plan.program} is no program for Linux. Give --agent-program the executable itself, "
                    "not its wheel or archive."
                )
    if plan.backend == "k8s" and not plan.judge_host:
        yield "Pods must reach the judge's server on this machine. Give its address with --judge-host."
    if plan.backend == "k8s" and plan.sealed:
        yield "Only SForge can keep a rehearsing pod from the internet. Leave out --enable-internet."
    for name in (paths.BENCHMARK, *(paths.task_json(each.task.id) for each in plan.packages)):
        if not (plan.delivery / name).is_file():
            yield f"{plan.delivery} has no {name}. Run `ecg-edgebench generate`, or check --delivery."
            break


def _platform(plan: Plan, client: docker.DockerClient) -> Iterator[str]:
    native = engine.native_platform(client) if plan.backend == "docker" else benchmark.PLATFORM
    if {native, plan.packages[0].platform} != {benchmark.PLATFORM}:
        yield (
            "Agents cannot run on arm64, since SForge installs Node for x64 only. "
            f"Use an x86-64 machine, and a delivery generated for {benchmark.PLATFORM}."
        )


def _delivery(plan: Plan) -> Iterator[str]:
    expected = {name: text for each in plan.packages for name, text in delivered_files(each).items()}
    if stale := generated.drift(plan.delivery, expected):
        yield f"In {plan.delivery}, {stale[0]}. Run `ecg-edgebench generate`."


def _account(plan: Plan, config: SForgeConfig) -> Iterator[str]:
    if not (config.agent_api_key or "").strip():
        yield f"The agent has no key. Set {KEY_VARIABLE}, or try --rehearse, which needs none."
    elif not re.fullmatch("[!-~]+", config.agent_api_key or ""):
        yield f"{KEY_VARIABLE} holds a space, a line end or an odd character. Set it to the key alone."
    if agents.program(plan.agent) == agents.CODEX and not config.agent_api_base_url:
        yield (
            "Without a base URL, SForge does not pass the model's name to codex, which then takes another. "
            f"Set {URL_VARIABLE}, for OpenAI to https://api.openai.com/v1."
        )
    if config.agent_api_base_url and not re.fullmatch(r"https?://[!-~]+", config.agent_api_base_url):
        yield f"{URL_VARIABLE} is no URL. Write it whole, with https:// at its start."
    elif re.match(r"https?://(localhost|127[.\d]+)([:/]|$)", config.agent_api_base_url or ""):
        yield f"In its container, {URL_VARIABLE} leads to the agent itself. Write host.docker.internal there."
    if config.agent_extra_env.get(plan.agent.model_env or "", plan.model) != plan.model:
        yield f"SFORGE_AGENT_EXTRA_ENV names another model in {plan.agent.model_env}. Take that out."


def _isolation(plan: Plan, config: SForgeConfig) -> Iterator[str]:
    if plan.internet or plan.backend != "docker":
        return
    if config.http_proxy or config.https_proxy:
        yield (
            "A proxy is set, and SForge then refuses to cut agents off from the internet. Start "
            "`sforge proxy --target API_URL` in another shell. Here, unset HTTP_PROXY and HTTPS_PROXY in "
            f"every spelling, and set {URL_VARIABLE} to http://host.docker.internal:9090."
        )
    if not check_iptables_permission():
        yield (
            "SForge cuts agents off from the internet with `sudo iptables`, which does not work here without "
            "a password. Install both and allow it, or pass --enable-internet, which the leaderboard flags."
        )


def _room(plan: Plan, config: SForgeConfig, client: docker.DockerClient) -> Iterator[str]:
    places = [plan.logs]
    if plan.backend == "docker":
        machine, working = client.info(), f"{plan.agents} agent{'s' * (plan.agents > 1)}"
        if plan.agents * plan.cpus > machine["NCPU"]:
            yield (
                f"Docker has {machine['NCPU']} cores, too few for {working} with {plan.cpus}. "
                f"{_FEWER}, use a larger machine, or lower --cpus, which the leaderboard flags."
            )
        each = config.work_mem_limit or benchmark.WORK_MEMORY
        wanted = plan.agents * parse_bytes(each) / 2**30 + max(task.judge_gib for task in plan.packages)
        if wanted > (memory := machine["MemTotal"] / 2**30):
            yield (
                f"Docker has {memory:.1f} GiB of memory, and {working} and a judge may take {wanted:.0f}. "
                f"{_FEWER}, use a larger machine, or set SFORGE_WORK_MEM_LIMIT below {each}."
            )
        places += filter(os.path.isdir, [Path(machine["DockerRootDir"])])
    for place in places:
        existing = next(folder for folder in (place, *place.parents) if os.path.exists(folder))
        if (free := shutil.disk_usage(existing).free / 2**30) < LEAST_GIB:
            yield f"The disk of {place} has {free:.1f} GiB free, and runs need {LEAST_GIB}. Make room on it."


def fitted(plan: Plan, client: docker.DockerClient) -> Plan:
    """The plan to follow. A rehearsal does without what only a real run needs, and says what that is."""
    try:
        config = load_config()
        parse_bytes(config.work_mem_limit or benchmark.WORK_MEMORY)
    except (ValueError, DockerException) as error:
        raise CannotDo(
            f"A variable SFORGE_* has a value that SForge cannot read: {error}. Correct it."
        ) from error
    refusals = [*_request(plan), *_platform(plan, client)]
    isolation = list(_isolation(plan, config))
    for_real = [*([] if refusals else _delivery(plan)), *isolation, *_room(plan, config, client)]
    if not plan.rehearsal:
        refusals += [*_account(plan, config), *for_real]
    if refusals:
        raise CannotDo("No run was started.\n" + "\n".join(f"- {refusal}" for refusal in refusals))
    if not plan.rehearsal:
        return plan
    for problem in for_real:
        progress(f"warning: a real run would be refused. {problem}")
    cpus = engine.usable_cpus(client, plan.cpus) if plan.backend == "docker" else plan.cpus
    return dataclasses.replace(plan, cpus=cpus, internet=plan.internet or bool(isolation))
