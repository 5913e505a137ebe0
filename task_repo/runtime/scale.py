"""What a task's score means: its metric, which way is better, and what counts as a gain."""

from dataclasses import dataclass
from typing import Literal

# The built-in metrics that are errors, to be minimised. The others are in per cent, to be maximised.
ERRORS = ("mae", "rmse")
BUILT_IN = ("f1_macro", "f1_micro", "accuracy", "auroc", "average_precision", *ERRORS)
BOUND = 1e9  # every valid score lies inside it, so that an invalid result can lie at it


@dataclass(frozen=True)
class Scale:
    metric: str | None = None  # a built-in name or package.module:function; None is F1, as the counts say
    direction: Literal["maximize", "minimize"] = "maximize"
    least_gain: float = 1.0
    unit: str = "%"
    worst: float = 0  # what a harness rescales to 0
    best: float = 100  # and to 100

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
        return min(100.0, max(0.0, 100 * (score - self.worst) / (self.best - self.worst)))
