"""When a model whose run was lost may start another, and when we stop spending on it."""

import time

from ecg_edgebench.errors import progress
from ecg_edgebench.gateway.check import WrongAddress, check
from ecg_edgebench.gateway.faults import Failure
from ecg_edgebench.harness.plan import Model
from ecg_edgebench.studies.providers import provider_of

LOSSES_IN_A_ROW = 3


class Patience:
    def __init__(self, model: Model, seconds: float) -> None:
        """It waits for the provider for at most `seconds` at a time."""
        self.has_ended = False
        self._model = model
        self._seconds = seconds
        self._losses = 0
        self._lost_at = 0.0
        self._ask_at: float | None = None  # None while nothing speaks against the provider
        self._told: str | None = None

    def note(self, began: float, *, counted: bool) -> None:
        """Runs that were under way together are lost to one cause, so they are one loss."""
        if counted:
            self._losses = 0
            return
        self._losses += began > self._lost_at
        self._lost_at = self._ask_at = time.monotonic()
        if self._losses >= LOSSES_IN_A_ROW:
            self._end(f"{LOSSES_IN_A_ROW} of its runs in a row did not count")

    def _end(self, cause: str) -> None:
        if not self.has_ended:
            progress(f"No further run of {self._model} is started, as {cause}.")
        self.has_ended = True

    def _failure(self) -> Failure | None:
        try:
            return check(provider_of(self._model))
        except WrongAddress as error:
            return Failure("outage", str(error))

    def allows_a_start(self) -> bool:
        """After a loss, only once the provider answers a small request."""
        if self._ask_at is not None and not self.has_ended and time.monotonic() >= self._ask_at:
            failure, waited = self._failure(), time.monotonic() - self._lost_at
            self._ask_at = time.monotonic() + failure.pause(waited) if failure else None
            if failure and waited > self._seconds:
                self._end(f"for the length of a run {failure}")
            elif failure and failure.fault != self._told:
                progress(f"The next run of {self._model} waits, as {failure}.")
            self._told = failure.fault if failure else None
        return self._ask_at is None and not self.has_ended
