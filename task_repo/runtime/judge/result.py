"""The result in full for maintainers, and the little of it that an agent may see, for each harness."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from runtime.faults import GATES, Rejected, printable
from runtime.trial import Outcome

FORMAT = 1
MAX_MESSAGE = 3600  # SForge cuts a summary at 4,096 characters
_PASSED = {
    "loads": "the files are acceptable and import",
    "runs": "within time and memory",
    "predictions": "complete and well-formed",
}


@dataclass
class Result:
    """At the end, exactly one of `outcome`, `rejected` and `fault` is set."""

    task: str = ""
    cohort: str = ""
    outcome: Outcome | None = None
    rejected: Rejected | None = None
    fault: str | None = None
    fault_detail: str = ""
    isolation: dict[str, bool] = field(default_factory=dict)
    log: str = ""
    seconds: float = 0.0

    @property
    def score(self) -> float:
        return round(self.outcome.score, 4) if self.outcome else 0.0

    def _failure(self, *, to_agent: bool) -> str:
        text = self.rejected.explain(to_agent=to_agent) if self.rejected else str(self.fault)
        return printable(text, MAX_MESSAGE if to_agent else 20_000)

    def summary(self, *, to_agent: bool) -> str:
        if self.outcome:
            return f"Score {self.score:.4f}, 3 of 3 gates passed."
        blame = f"gate {self.rejected.gate}" if self.rejected else "a fault of the judge, not the submission"
        return f"INVALID ({blame}): {self._failure(to_agent=to_agent)}"

    def gates(self, *, to_agent: bool) -> list[dict[str, Any]]:
        failed = GATES.index(self.rejected.gate) if self.rejected else len(GATES) if self.outcome else -1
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
            "valid": self.outcome is not None,
            "score": self.score,
            "pass_rate": 1.0 if self.outcome else 0.0,
            "summary": self.summary(to_agent=True),
            "details": details,
            "metrics": self.outcome.feedback if self.outcome else {"judge_fault": True} if self.fault else {},
        }

    def in_full(self) -> dict[str, Any]:
        outcome = self.outcome
        return {
            "format": FORMAT,
            "task": self.task,
            "cohort": self.cohort,
            "valid": outcome is not None,
            "score": self.score,
            "summary": self.summary(to_agent=False),
            "gates": self.gates(to_agent=False),
            "metrics": outcome.metrics if outcome else {},
            "isolation": self.isolation,
            "seconds": round(self.seconds, 2),
            "feedback": self.for_agent(),
            "log": self.log,
            "fault": self.fault and f"{self.fault}\n{self.fault_detail}".strip(),
            "tally": outcome
            and {
                "classes": list(outcome.classes),
                "average": outcome.average,
                "counts": outcome.counts.tolist(),
            },
        }


def _one_line(content: dict[str, Any]) -> str:
    # With no '>' left, no text can pass for a marker of SForge's.
    return json.dumps(content, allow_nan=False).replace(">", "\\u003e")


def _write(path: Path, content: dict[str, Any]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.partial")
    partial.unlink(missing_ok=True)
    partial.write_text(_one_line(content), encoding="utf-8")
    partial.replace(path)


def _emit_sforge1(result: Result) -> None:
    print(f">>>>> Start Structured Result\n{_one_line(result.for_agent())}\n>>>>> End Structured Result")


def _emit_sforge2(result: Result) -> None:
    _write(Path("/opt/sforge/result.json"), result.for_agent())


def _emit_harbor(result: Result) -> None:
    print(_one_line(result.for_agent()))
    reward = Path("/logs/verifier/reward.json")
    if result.fault:  # Harbor counts a missing reward as an error of the run, not as a score
        reward.unlink(missing_ok=True)
    else:
        _write(reward, {"reward": round(result.score / 100, 6), "valid": int(result.outcome is not None)})


def _emit_full(result: Result) -> None:
    print(_one_line(result.in_full()))


EMITTERS: dict[str, Callable[[Result], None]] = {
    "sforge1": _emit_sforge1,
    "sforge2": _emit_sforge2,
    "harbor": _emit_harbor,
    "full": _emit_full,
}
