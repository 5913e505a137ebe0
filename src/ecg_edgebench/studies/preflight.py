"""Whatever would make a run fail or mislead, found before anything is built or paid for."""

import dataclasses
import re
from collections.abc import Iterator

import docker
from docker.errors import DockerException
from docker.utils import parse_bytes

from ecg_edgebench import paths, releases
from ecg_edgebench.containers import engine
from ecg_edgebench.delivery import generated
from ecg_edgebench.errors import CannotDo, progress
from ecg_edgebench.harness import agents, settings
from ecg_edgebench.harness.plan import Plan
from ecg_edgebench.harness.session import delivered_files
from ecg_edgebench.studies import capacity, providers
from ecg_edgebench.studies.capacity import Capacity
from ecg_edgebench.task import benchmark

_MODEL = re.compile(r"\w[\w.:/@+\[\]-]{0,199}", re.ASCII)  # SForge writes it into a shell script


def require_release() -> None:
    version, differing = releases.identify(releases.locate())
    if version != releases.FOR_RUNS or differing:
        found = f"a changed {version}" if differing else version
        raise CannotDo(f"Runs need SForge {releases.FOR_RUNS}, and this is {found}. {releases.INSTALL_HINT}")


def agents_memory() -> str:
    try:
        memory = settings.agents_memory() or benchmark.WORK_MEMORY
        parse_bytes(memory)
    except (ValueError, DockerException) as error:
        raise CannotDo(
            f"A variable SFORGE_* has a value that SForge cannot read: {error}. Correct it."
        ) from error
    return memory


def refuse(refusals: list[str]) -> None:
    if refusals:
        lines = (f"- {refusal}" for refusal in dict.fromkeys(refusals))
        raise CannotDo("\n".join(["No run was started.", *lines]))


def _models(plan: Plan) -> Iterator[str]:
    for model in plan.models:
        if not _MODEL.fullmatch(model.name):
            yield f"{model.name!r:.80} is no model's name. Give the name that the provider's API takes."
        elif plan.budget and not providers.provider_of(model).is_priced:
            yield f"A budget needs a price, and none is known for {model.name}. Give its `price` in a study."
        if plan.rehearsal and agents.program(model.agent) not in (agents.CODEX, agents.CLAUDE):
            yield f"The scripted model cannot serve {model.agent.name}. Rehearse with codex or claude-code."


def _request(plan: Plan) -> Iterator[str]:
    for name, file in plan.programs.items():
        with file.open("rb") as stream:
            if not stream.read(4).startswith((b"\x7fELF", b"#!")):
                yield (
                    f"{file} is no program for Linux. Give --agent-program the executable of {name} itself, "
                    "not its wheel or archive."
                )
    if plan.backend == "k8s" and not plan.judge_host:
        yield "Pods must reach the judge and the gateway on this machine. Give its address with --judge-host."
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


def _size(plan: Plan, machine: Capacity) -> Iterator[str]:
    """Whether one run fits. Further ones can wait."""
    place = "Docker" if plan.backend == "docker" else "The cluster"
    for package in plan.packages:
        run = plan.record(plan.models[0], package)
        if package.cpus > machine.cores:
            yield f"{place} has {machine.cores:g} cores, and the judge of {run.task_id} needs {package.cpus}."
        elif (needed := run.cpus if plan.backend == "docker" else capacity.cores(run)) > machine.cores:
            yield (  # pods share no cores, so there the judge needs its own
                f"{place} has {machine.cores:g} cores, and a run needs {needed}. "
                "Use a larger machine, or lower --cpus."
            )
        if capacity.gib(run) > machine.gib:
            yield (
                f"{place} has {machine.gib:.1f} GiB of memory, and an agent and its judge may take "
                f"{capacity.gib(run):.0f}. Use a larger machine, or set SFORGE_WORK_MEM_LIMIT "
                f"below {run.memory}."
            )
    yield from machine.short_disks()


def fitted(plan: Plan, client: docker.DockerClient, *, dry: bool = False) -> tuple[Plan, Capacity]:
    """A rehearsal does without what only a real run needs, and says what that is. So does a dry run."""
    refuse([*_models(plan), *_request(plan), *_platform(plan, client)])
    machine = capacity.capacity_for(plan, client)
    for_real = list(dict.fromkeys([*_delivery(plan), *_size(plan, machine)]))
    if not (plan.rehearsal or dry):
        refuse([*(each for model in plan.models for each in providers.mistakes(model)), *for_real])
    elif plan.backend == "k8s" and not dry:  # its pods would wait for ever
        refuse(list(_size(plan, dataclasses.replace(machine, disks={}))))
    for problem in for_real:
        progress(f"warning: a real run would be refused. {problem}")
    if plan.rehearsal and plan.backend == "docker":
        plan = dataclasses.replace(plan, most_cpus=int(machine.cores))
    return plan, machine
