"""What SForge has written of a run that is under way. Its exit status is 0 after most failures too."""

from pathlib import Path

from ecg_edgebench.analysis.runs import sforge_wording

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
    _, found, error = _end_of(folder / "run_agent.log", 1 << 20).partition(sforge_wording.ERROR)
    first, _, rest = error.partition("\nTraceback (most recent call last)")[0].partition("\n")
    return f"{first}\n{rest[-SHOWN_CHARACTERS:]}".strip() if found else None
