"""What one `run` is to do."""

from dataclasses import dataclass, field
from pathlib import Path

from sforge.harness.agent import Agent

from ecg_edgebench.delivery import resources
from ecg_edgebench.harness import agents
from ecg_edgebench.prices import Price
from ecg_edgebench.results.requests import RunRecord
from ecg_edgebench.task import benchmark
from ecg_edgebench.task.bundles import Package

REHEARSAL_SECONDS = 900  # at most; it ends when its script is through


@dataclass(frozen=True)
class Model:
    """A model with its agent, and the way to its provider."""

    agent: type[Agent]
    name: str
    effort: str | None = None
    key_variable: str = agents.KEY_VARIABLE
    base_url: str | None = None
    price: Price | None = None

    def __str__(self) -> str:
        return f"{self.name} ({', '.join(filter(None, (self.agent.name, self.effort)))})"


@dataclass(frozen=True)
class Plan:
    packages: list[Package]
    models: list[Model]
    delivery: Path
    logs: Path
    repeats: int = 1
    timeout: int | None = None  # None is the official time, or in a rehearsal until the script is through
    cpus: int | None = None  # for each agent; None is the official number
    most_cpus: int = 1 << 20  # a rehearsal takes what the machine has
    memory: str = benchmark.WORK_MEMORY  # for each agent
    budget: float | None = None  # dollars for each run
    jobs: int | None = None  # runs at once, at most
    backend: str = "docker"
    judge_host: str | None = None  # this machine, as a cluster's pods reach it
    internet: bool = False
    rehearsal: bool = False
    rehearsal_steps: tuple[str, ...] = ()  # in place of the check with the local scorer
    afresh: bool = False  # the runs that the log folder already holds do not count towards `repeats`
    programs: dict[str, Path] = field(default_factory=dict)  # by name, to install in place of npm's
    command: str = ""

    @property
    def seconds(self) -> int:
        return self.timeout or (REHEARSAL_SECONDS if self.rehearsal else benchmark.RUN_SECONDS)

    def program_for(self, model: Model) -> Path | None:
        return self.programs.get(agents.program(model.agent))

    def record(self, model: Model, package: Package) -> RunRecord:
        """Of a run that is about to start."""
        cpus = self.cpus or resources.cpus(package)
        return RunRecord(
            task_id=package.task.id,
            task_version=package.task.version,
            agent=model.agent.name,
            model=model.name,
            effort=model.effort,
            timeout=self.seconds,
            cpus=min(cpus, self.most_cpus),
            judge_cpus=min(max(cpus, package.cpus), self.most_cpus),
            memory=self.memory,
            judge_memory=resources.judge_memory(package),
            budget=self.budget,
            rehearsal=self.rehearsal,
            internet=self.internet,
            command=self.command,
            agent_version=None if self.program_for(model) else agents.pinned_version(model.agent),
        )
