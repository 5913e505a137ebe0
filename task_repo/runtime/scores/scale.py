"""What a task's score means: its metric, which way is better, what counts as a gain, and its digits."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

# The built-in metrics that are errors, to be minimised. The others are maximised, all but one in per cent.
ERRORS = ("mae", "rmse")
BUILT_IN = ("f1_macro", "f1_micro", "accuracy", "auroc", "average_precision", "ratio", *ERRORS)
ABSENT_CLASS = "No hidden patient has one of the classes of the mean F1, so even a perfect answer would lose."
BOUND = 1e9  # every valid score lies inside it, so that an invalid result can lie at it


@dataclass(frozen=True)
class Scale:
    metric: str | None = None  # a built-in name or package.module:function
    direction: Literal["maximize", "minimize"] = "maximize"
    least_gain: float = 1.0
    unit: str = "%"
    worst: float = 0  # what a harness rescales to 0
    best: float = 100  # and to 100
    log: bool = False  # equal ratios count alike, as for a compression ratio

    @property
    def metric_name(self) -> str:
        return self.metric or "f1_macro"

    @property
    def sign(self) -> int:
        """Times a difference of scores, it gives the gain."""
        return 1 if self.direction == "maximize" else -1

    @property
    def percent(self) -> bool:
        return self.unit == "%" and self.direction == "maximize"

    @property
    def invalid_score(self) -> float:
        """No valid score is worse. 0 would not do for an error, of which it is the best."""
        return 0.0 if self.percent else -self.sign * BOUND

    def rescaled(self, score: float) -> float:
        """From 0 to 100, as a harness shows it."""
        if self.log and score <= 0:
            return 0.0
        score, worst, best = map(math.log if self.log else float, (score, self.worst, self.best))
        return min(100.0, max(0.0, 100 * (score - worst) / (best - worst)))

    @property
    def digits(self) -> int:
        """The decimals that show a tenth of the least gain, and a thousandth of the whole scale."""
        step = min(self.least_gain, abs(self.best - self.worst) / 100)
        return max(1, 1 - math.floor(math.log10(step) + 1e-9))

    @property
    def stored_digits(self) -> int:
        return max(4, self.digits + 1)

    def rounded(self, value: float) -> float:
        """As a result stores a score, a gain or an edge of an interval."""
        return round(float(value), self.stored_digits) + 0.0  # never -0.0

    def show(self, value: float, *, signed: bool = False, more: int = 0) -> str:
        """With `more` decimals than the scale needs.

        >>> Scale(least_gain=0.005).show(0.01234, signed=True)
        '+0.0123'
        """
        return f"{value:{'+' if signed else ''}z.{self.digits + more}f}"

    def show_interval(self, interval: Sequence[float], *, signed: bool = False) -> str:
        return " to ".join(self.show(edge, signed=signed) for edge in interval)

    def show_with_interval(
        self, value: float, interval: Sequence[float] | None, *, signed: bool = False
    ) -> str:
        shown = self.show(value, signed=signed, more=1)
        return shown if interval is None else f"{shown} ({self.show_interval(interval, signed=signed)})"
