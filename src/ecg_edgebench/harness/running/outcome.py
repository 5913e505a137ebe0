"""How a run is doing, by what SForge has written. Its exit status is 0 after most failures too."""

import time
from pathlib import Path

from ecg_edgebench.analysis.runs import AgentRun, run_record, verdict
from ecg_edgebench.analysis.runs.model import RUNNING
from ecg_edgebench.results.launch import LaunchedRun

SHOWN_CHARACTERS = 1500


def _end_of(file: Path, size: int) -> str:
    if not file.is_file():
        return ""
    with file.open("rb") as stream:
        stream.seek(max(0, file.stat().st_size - size))
        return stream.read().decode(errors="replace")


def tail(file: Path, size: int = SHOWN_CHARACTERS) -> str:
    return _end_of(file, size).strip()


def last_output(folder: Path) -> str:
    return f"The agent's last output:\n{tail(folder / 'agent_output.txt')}"


def started_at(folder: Path) -> float | None:
    lines = _end_of(folder / "started_at", 200).split("\n")
    return float(lines[1]) if len(lines) > 2 else None


def graded(folder: Path) -> int:
    return sum(1 for _ in folder.glob("submissions/*/report.json"))


def has_submitted(folder: Path) -> bool:
    return any(folder.glob("submissions/agent-*"))


def awaits_a_grade(folder: Path) -> bool:
    return any(not (each / "report.json").exists() for each in folder.glob("submissions/*/"))


def sforge_error(folder: Path) -> str | None:
    """For an install command that failed, it has the command and its output."""
    _, found, error = _end_of(folder / "run_agent.log", 1 << 20).partition(" - ERROR - Error: ")
    first, _, rest = error.partition("\nTraceback (most recent call last)")[0].partition("\n")
    return f"{first}\n{rest[-SHOWN_CHARACTERS:]}".strip() if found else None


def is_under_way(run: AgentRun) -> bool:
    return any(flag.id == RUNNING for flag in run.flags)


def state(run: AgentRun) -> LaunchedRun:
    record, against = run_record.read(run.folder), verdict.against(run)
    seconds = time.time() - run.started_at if run.started_at and is_under_way(run) else run.seconds or 0
    return LaunchedRun(
        task=run.task.id,
        run_id=run.id,
        model=run.contestant.model,
        started=bool(run.started_at),
        seconds=round(seconds, 1),
        submissions=len(run.rounds),
        feedback=run.best_score(),
        counted=not against,
        usage=run.usage,
        dollars=run.dollars,
        lost_seconds=round(run.lost_seconds, 1),
        problem=(record and record.problem) or (against[0].message if against else None),
    )
