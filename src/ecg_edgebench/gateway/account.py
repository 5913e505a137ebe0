"""One run's standing with the gateway: its token, its log, what it has spent and what it has lost."""

import asyncio
import contextlib
import secrets
import time
from collections.abc import AsyncIterator
from pathlib import Path

from ecg_edgebench.gateway.faults import Failure
from ecg_edgebench.gateway.provider import Provider
from ecg_edgebench.gateway.screening import Call
from ecg_edgebench.results.requests import Request, Usage

CALLS_AT_ONCE = 64  # further ones wait
LOGGED_REFUSALS = 1000  # so that a loop cannot fill the disk
LONGEST_RETRY_SECONDS = 120  # that an agent is taken to wait after a reply that broke off


class Account:
    """Only the gateway's own thread changes it."""

    def __init__(self, provider: Provider, log: Path, budget: float | None, *, internet: bool) -> None:
        self.provider = provider
        self.internet = internet
        self.token = f"run-{secrets.token_hex(24)}"
        self.client = provider.client()
        self.slots = asyncio.Semaphore(CALLS_AT_ONCE)
        self.closed = False
        self.calls: set[asyncio.Task[None]] = set()
        self.dollars = 0.0
        self.lost_seconds = 0.0
        self.answers = 0
        self.refusals = 0
        self.trouble: Failure | None = None  # until the provider answers again
        self.log_error: OSError | None = None
        self._log = log
        self._budget = budget
        self._at_stake: list[float] = []  # the most that each call under way can cost
        self._settled = asyncio.Condition()
        self._lost_until = 0.0
        self._broke_off_at: float | None = None
        log.touch()

    @property
    def is_spent(self) -> bool:
        return self._budget is not None and self.dollars >= self._budget

    @contextlib.asynccontextmanager
    async def spending(self, call: Call) -> AsyncIterator[None]:
        """Near the budget, calls go one by one, so that at most one passes it. After that, none goes."""
        if (budget := self._budget) is None:
            yield
            return
        size = len(call.body)  # no text has more tokens than bytes
        dearest = Usage(input_tokens=size, cache_write_tokens=size, output_tokens=call.most_output_tokens)
        stake = self.provider.dollars(call.model, dearest) or 0
        async with self._settled:
            await self._settled.wait_for(lambda: self.dollars + sum(self._at_stake) < budget)
            self._at_stake.append(stake)
        try:
            yield
        finally:
            self._at_stake.remove(stake)
            async with self._settled:
                self._settled.notify_all()

    def note_broken_reply(self) -> None:
        self._broke_off_at = time.time()

    def take_time_since_broken_reply(self) -> float:
        since, self._broke_off_at = self._broke_off_at, None
        return 0 if since is None else min(time.time() - since, LONGEST_RETRY_SECONDS)

    def write(self, request: Request) -> None:
        if request.refused:
            self.refusals += 1
            if self.refusals > LOGGED_REFUSALS:
                return
        self.answers += bool(request.usage) and not request.side_work
        self.dollars += request.dollars or 0
        start, end = request.ts - request.lost_before_s, request.ts + request.lost_s
        if start < end:
            self.lost_seconds += max(0, end - max(start, self._lost_until))
            self._lost_until = max(self._lost_until, end)
        try:
            with self._log.open("a", encoding="utf-8") as file:
                file.write(request.model_dump_json() + "\n")
        except OSError as error:
            self.log_error = error
