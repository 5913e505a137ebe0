"""The result in full for maintainers, and the little of it that an agent may see."""

from dataclasses import asdict, dataclass, field
from typing import Any

from runtime.faults import GATES, Rejected, printable
from runtime.scores.outcome import Score
from runtime.scores.scale import Scale

FORMAT = 1
MAX_MESSAGE = 3600  # SForge cuts a summary at 4,096 characters
_PASSED = {
    "loads": "the files are acceptable and import",
    "runs": "within time and memory",
    "predictions": "complete and well-formed",
}


@dataclass
class Judgement:
    """At the end, exactly one of `scored`, `rejected` and `fault` is set."""

    task: str = ""
    cohort: str = ""
    scale: Scale = field(default_factory=Scale)
    identity: dict[str, str] = field(default_factory=dict)  # the task's version, and digests
    scored: Score | None = None
    rejected: Rejected | None = None
    fault: str | None = None
    fault_detail: str = ""
    isolation: dict[str, bool] = field(default_factory=dict)
    log: str = ""
    seconds: float = 0.0
    memory_share: float = 0.0
    out_of_time: bool = False

    @property
    def score(self) -> float:
        return self.scored.score if self.scored else self.scale.invalid_score

    def _failure(self, *, to_agent: bool) -> str:
        text = self.rejected.explain(to_agent=to_agent) if self.rejected else str(self.fault)
        return printable(text, MAX_MESSAGE if to_agent else 20_000)

    def summary(self, *, to_agent: bool) -> str:
        if self.scored:
            return f"Score {self.score:.{self.scale.stored_digits}f}, 3 of 3 gates passed."
        blame = f"gate {self.rejected.gate}" if self.rejected else "a fault of the judge, not the submission"
        return f"INVALID ({blame}): {self._failure(to_agent=to_agent)}"

    def gates(self, *, to_agent: bool) -> list[dict[str, Any]]:
        failed = GATES.index(self.rejected.gate) if self.rejected else len(GATES) if self.scored else -1
        messages = [_PASSED[gate] if at < failed else "not reached" for at, gate in enumerate(GATES)]
        if self.rejected:
            messages[failed] = self._failure(to_agent=to_agent)
        return [
            {"name": gate, "passed": at < failed, "message": messages[at]} for at, gate in enumerate(GATES)
        ]

    def for_agent(self) -> dict[str, Any]:
        details = [
            {"name": g["name"], "status": "PASSED" if g["passed"] else "FAILED", "message": g["message"]}
            for g in self.gates(to_agent=True)
        ]
        return {
            "valid": self.scored is not None,
            "score": self.score,
            "pass_rate": 1.0 if self.scored else 0.0,
            "summary": self.summary(to_agent=True),
            "details": details,
            "metrics": self.scored.feedback if self.scored else {"judge_fault": True} if self.fault else {},
        }

    def in_full(self) -> dict[str, Any]:
        scored = self.scored
        return {
            "format": FORMAT,
            "task": self.task,
            "cohort": self.cohort,
            **self.identity,
            "scale": asdict(self.scale),
            "valid": scored is not None,
            "score": self.score,
            "summary": self.summary(to_agent=False),
            "gates": self.gates(to_agent=False),
            "metrics": scored.metrics if scored else {},
            "isolation": self.isolation,
            "seconds": round(self.seconds, 2),
            "memory_share": round(self.memory_share, 3),
            "cause": self.rejected and self.rejected.cause,
            "out_of_time": self.out_of_time and not scored,
            "outside_submission": bool(self.rejected and self.rejected.outside_submission),
            "feedback": self.for_agent(),
            "log": self.log,
            "fault": self.fault and f"{self.fault}\n{self.fault_detail}".strip(),
        }
