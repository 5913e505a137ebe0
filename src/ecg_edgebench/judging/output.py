"""Read what a judge prints for maintainers."""

import json
from typing import Self

from ecg_edgebench import shared  # its modules bring NumPy, which `judge` does without
from ecg_edgebench.errors import CannotDo
from ecg_edgebench.files import Json
from ecg_edgebench.results import Result
from ecg_edgebench.schema import Stored, parse

FULL_RESULT = "Full result, for maintainers only: "  # starts that line of a harness's output


class Tally(Stored):
    """The evidence of an F1, which can be scored again over fewer classes."""

    metric: str
    counts: list[list[list[float]]]
    classes: list[str]
    subjects: list[str] | None = None
    groups: list[str] | None = None

    @property
    def evidence(self) -> "shared.evidence.Counts":
        import numpy as np

        return shared.evidence.Counts(np.array(self.counts), self.classes, self.subjects, self.groups)

    def scorer(self, classes: list[str]) -> "shared.scoring.Scorer":
        return shared.scoring.Scorer(self.evidence.over(classes), shared.metrics.METRICS[self.metric])


class Resamples(Stored):
    """Null stands where the metric is undefined."""

    scores: list[float | None]
    subjects: list[str]
    left_out: list[float | None]
    tally: Tally | None = None


class Judged(Stored):
    """A result with what paired gains need. This is what the cache of results holds."""

    format: int = 1
    result: Result
    resamples: Resamples | None = None
    outside_submission: bool = False  # by the worker's word, no submitted line was running when it failed
    settled: bool = False  # the machine that gave it cannot have caused it

    def named(self, submission: str) -> Self:
        return self.model_copy(update={"result": self.result.model_copy(update={"submission": submission})})


def _last_object(output: str) -> Json:
    for line in reversed(output.splitlines()):
        if line.startswith('{"format"'):
            try:
                return dict(json.loads(line))
            except ValueError:
                break
    raise CannotDo(f"The judge ended without a result. {output[-2000:]}")


def read_output(output: str) -> Judged:
    """Of `--emit full`. A fault of the judge raises `CannotDo`."""
    printed = _last_object(output)
    if fault := printed.pop("fault"):
        raise CannotDo(str(fault))
    beside: Json = {key: printed.pop(key) for key in ("resamples", "outside_submission") if key in printed}
    return parse(Judged, {"result": printed, **beside}, "The judge's result")


def full_result_line(output: str) -> str | None:
    """In what the judge printed under a harness."""
    return next((line for line in output.splitlines() if line.startswith(FULL_RESULT)), None)


def read_full_result(output: str) -> Result | None:
    """The maintainers' result in what the judge printed under a harness, if it is there and whole."""
    try:
        return Result.model_validate(json.loads((full_result_line(output) or "").removeprefix(FULL_RESULT)))
    except ValueError:
        return None
