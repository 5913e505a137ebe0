"""The two ways a run can fail: our fault, or the submission's."""

import traceback
from pathlib import Path
from typing import Any, Literal

Gate = Literal["loads", "runs", "predictions"]
GATES: tuple[Gate, ...] = ("loads", "runs", "predictions")
# Why a submission failed: its files, an exception, a malformed answer, a limit, or the end of its process.
Cause = Literal["files", "exception", "answer", "time", "memory", "processes", "disk", "killed", "ended"]


class Fault(Exception):
    """The job could not be done, and the submission is not to blame. The message names the fix."""

    @property
    def notes(self) -> str:
        """What was added for maintainers alone."""
        return "\n".join(getattr(self, "__notes__", []))


class Missing(Fault):
    """A source is there, and has no file of that name."""


class BadAnswer(Exception):
    """Raised by an adapter when the submission returned something that it cannot pass on."""


class Rejected(Exception):
    """The submission failed a gate.

    `category` is text of ours that holds nothing a worker chose. `detail` may hold anything, and
    reaches the agent only when `public` is true. Otherwise the agent reads `substitute` in its place: an
    evaluator may set that to how the submission fails on public data.
    """

    def __init__(
        self, gate: Gate, category: str, detail: str = "", *, public: bool = False, cause: Cause = "answer"
    ) -> None:
        super().__init__(category)
        self.cause = cause
        self.gate = gate
        self.category = category
        self.detail = detail
        self.public = public
        self.substitute = ""
        self.outside_submission = False  # the worker's own word that no submitted line was running

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.gate, self.category), vars(self)

    def explain(self, *, to_agent: bool) -> str:
        shown = self.detail if self.public or not to_agent else self.substitute
        return f"{self.category}: {shown}" if shown else self.category


def full_disk(place: object) -> Fault:
    return Fault(f"The disk that holds {place} is full. Make room on it, or use a folder on another disk.")


def printable(text: str, limit: int) -> str:
    """Bound untrusted text, keeping both ends, and replace what a terminal or a parser would act on."""
    if len(text) > limit:
        text = f"{text[: limit // 4]}\n[...]\n{text[-(limit * 3 // 4) :]}"
    return "".join(c if c.isprintable() or c in "\n\t" else "?" for c in text)


def located(error: BaseException) -> str:
    """For a task's author: an unexpected error, and the last line of the task that it came through."""
    root = Path(__file__).resolve().parent.parent
    frames = traceback.extract_tb(error.__traceback__)
    ours = [frame for frame in frames if Path(frame.filename).is_relative_to(root)]
    place = f"{Path(ours[-1].filename).relative_to(root)}, line {ours[-1].lineno}: " if ours else ""
    return f"{place}{type(error).__name__}: {error}"
