"""What one `run` is to do."""

from dataclasses import dataclass
from pathlib import Path

from sforge.harness.agent import Agent

from ecg_edgebench.task.bundles import Package


@dataclass(frozen=True)
class Plan:
    packages: list[Package]
    delivery: Path
    logs: Path
    agent: type[Agent]
    model: str
    effort: str | None
    repeats: int
    timeout: int | None  # None is the official time, or in a rehearsal until the script is through
    cpus: int  # for each agent, and for each judge
    backend: str
    judge_host: str | None  # this machine, as a cluster's pods reach it
    internet: bool  # SForge is to leave the firewall alone
    rehearsal: bool
    program: Path | None  # to install in place of npm's

    @property
    def agents(self) -> int:
        """How many work at once."""
        return len(self.packages) * self.repeats

    @property
    def sealed(self) -> bool:
        """Where SForge does not keep a rehearsing agent from the internet, we do."""
        return self.rehearsal and self.internet
