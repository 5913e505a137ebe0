"""The memory and the processes that workers may have, and whether they have passed that."""

import time
from collections.abc import Collection
from pathlib import Path

from runtime.confinement import processes
from runtime.faults import Cause

WATCH_SECONDS = 0.1

Passed = tuple[Cause, str]  # a limit, and what the agent is told


class Allowance:
    """For some workers together. Their memory is sampled, so a short peak can go unseen."""

    def __init__(self, memory_mib: int, most_processes: int) -> None:
        self._memory_mib = memory_mib
        self._most_processes = most_processes
        self.fullest = (
            0.0  # the largest share of the memory that was seen, with shared pages counted for each
        )
        self.look_again()

    def look_again(self) -> None:
        self._next_look = 0.0
        self._passed: Passed | None = None

    def _too_many(self, running: dict[Path, int]) -> bool:
        return len(running) > self._most_processes

    def _too_large(self, running: dict[Path, int]) -> bool:
        allowed = self._memory_mib << 20
        return sum(running.values()) > allowed and processes.proportional_memory(running) > allowed

    def passed(self, groups: Collection[int]) -> Passed | None:
        """By these process groups, as of the last look."""
        if time.monotonic() >= self._next_look:
            running = processes.members(groups)
            self.fullest = max(self.fullest, sum(running.values()) / (self._memory_mib << 20))
            self._passed = None
            if self._too_many(running):
                self._passed = "processes", f"the limit of {self._most_processes} processes was passed"
            elif self._too_large(running):
                self._passed = "memory", f"the memory limit of {self._memory_mib} MiB was passed"
            self._next_look = time.monotonic() + WATCH_SECONDS
        return self._passed


class Share(Allowance):
    """One worker's own. The kernel's record of each process's peak counts too, however short that was."""

    def _too_large(self, running: dict[Path, int]) -> bool:
        peak = max(map(processes.peak_memory, running), default=0)
        return peak > self._memory_mib << 20 or super()._too_large(running)
