"""A run's own page in a board's folder."""

from collections.abc import Sequence
from dataclasses import dataclass

from ecg_edgebench.report import page
from ecg_edgebench.report.listings import Listed
from ecg_edgebench.results.board import RunRow, TaskBoard

MAX_TRANSCRIPT = 256 << 10  # bytes that a page shows
MAX_RIVALS = 10


@dataclass(frozen=True)
class Submitted:
    name: str
    seconds: float  # into the run
    score: float | None
    is_entry: bool


@dataclass(frozen=True)
class Incident:
    """Requests that failed, or were refused, in one way."""

    words: str
    count: int
    first: float  # seconds into the run
    lost_seconds: float


@dataclass(frozen=True)
class Requests:
    count: int
    estimated: int  # whose tokens are the gateway's estimate
    spending: list[tuple[float, float]]  # seconds into the run, and the dollars by then
    faults: list[Incident]
    refusals: list[Incident]


@dataclass(frozen=True)
class RunDetails:
    submissions: list[Submitted]
    files: list[Listed]  # of its entry
    altered: list[str]  # of those, where a key was masked
    lost_to: str | None
    requests: Requests | None  # None without a gateway
    transcript: list[str]  # the whole, or its start and its end


class RunPages:
    def __init__(self, board: TaskBoard) -> None:
        self._board, self._template = board, page.environment().get_template("run.html")
        self._models = {model.key: model for model in board.models}

    def _compared(self, run: RunRow, kind: str) -> Sequence[tuple[str, dict[str, float]]]:
        """The run's scores by group or by class, then those of its model and of the best models."""
        own = [self._models[run.key]] if run.key in self._models else []
        models = own + [model for model in self._board.models[:MAX_RIVALS] if model.key != run.key]
        rows = [("This run", run), *((model.label, model) for model in models), *self._board.anchors.items()]
        return (
            [(name, getattr(row, kind)) for name, row in rows if getattr(row, kind)]
            if getattr(run, kind)
            else []
        )

    def render(self, run: RunRow, details: RunDetails) -> bytes:
        compared = {kind: self._compared(run, kind) for kind in ("groups", "classes")}
        given = {"board": self._board, "run": run, "details": details, "compared": compared}
        return self._template.render(given, transcript_limit=MAX_TRANSCRIPT).encode(errors="replace")
