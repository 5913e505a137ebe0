"""Checks of what a delivery claims: its recorded baseline and its requirement matrix."""

import re
from pathlib import Path

from ecg_edgebench import paths
from ecg_edgebench.files import read_text, sha256
from ecg_edgebench.results import Baseline, TaskBaseline
from ecg_edgebench.schema import read_stored
from ecg_edgebench.validation.context import Context, Failed, NotRun, refuse


def problems(entry: TaskBaseline) -> list[str]:
    found = [] if entry.valid and all(gate.passed for gate in entry.gates) else ["the starter is invalid"]
    if not entry.agreement.agree or entry.score not in entry.agreement.sforge_eval[:1]:
        found.append(f"its runs disagree: {entry.score} against {entry.agreement}")
    if entry.scale.sign * (entry.score - entry.shortcuts.trivial_score) <= 0:
        found.append("the starter does not beat the trivial solution, so shortcuts cannot show a gain")
    if lacking := [name for name, runs in entry.agent_programs.items() if not runs]:
        found.append(f"no agent can work in its image, which lacks {', '.join(lacking)}")
    results = entry.shortcuts.results.items()
    idle = [name for name, result in results if result.attempted is False]
    found += [f"shortcut {name} attempted nothing, so it proves nothing" for name in idle]
    return found + [f"shortcut {name}: {breach}" for name, result in results for breach in result.breaches]


def baseline(context: Context) -> str:
    file = context.folder / paths.BASELINE_REPORT
    entries = read_stored(Baseline, file).tasks if file.exists() else {}
    found = []
    for task in (task for task in context.tasks if task.id in entries):
        entry = entries[task.id]
        recorded = {paths.task_json(task.id): entry.task_sha256, paths.BENCHMARK: entry.benchmark_sha256}
        for name, digest in recorded.items():
            if not (context.folder / name).is_file() or digest != sha256(
                (context.folder / name).read_bytes()
            ):
                found.append(f"{task.id}: the baseline is stale, as {name} has changed since")
        if entry.backend != "docker":
            found.append(f"{task.id}: the baseline was not run in Docker")
        found += [f"{task.id}: {problem}" for problem in problems(entry)]
    refuse(found, "Run `ecg-edgebench baseline`.")
    if missing := [task.id for task in context.tasks if task.id not in entries]:
        raise NotRun(f"No baseline is recorded for {', '.join(missing)}. Run `ecg-edgebench baseline`.")
    return (
        "Each baseline is of these very files: 3 of 3 gates in Docker, runs that agree, no shortcut through."
    )


def _exists(proof: str, checks: list[str], roots: list[Path]) -> bool:
    if proof.startswith("check:"):
        return proof.removeprefix("check:") in checks
    name, _, function = proof.partition("::")
    file = next((root / name for root in roots if (root / name).is_file()), None)
    if file is None or file.suffix != ".py":
        return False
    if not function:
        return name.startswith("benchmarks/")
    return bool(re.search(rf"^def {re.escape(function)}\(", read_text(file), re.MULTILINE))


def requirements(context: Context, checks: list[str]) -> str:
    file = context.folder / paths.REQUIREMENT_MATRIX
    if not file.exists():
        raise NotRun(f"The delivery has no {paths.REQUIREMENT_MATRIX}.")
    lines = [line.strip() for line in read_text(file).splitlines() if line.lstrip().startswith("|")]
    cells = [[cell.strip() for cell in line.removeprefix("|").removesuffix("|").split("|")] for line in lines]
    rows = [row for row in cells if row[0].lower() != "id" and not re.fullmatch(":?-+:?", row[0])]
    if not rows:
        raise Failed(f"{file} lists no requirement. Give it a table with the columns ID, Requirement, Proof.")
    roots, problems = [context.folder, context.tasks[0].repo.root.parent], []
    for row in rows:
        proofs = re.findall("`([^`]+)`", row[2]) if len(row) > 2 else []
        if not proofs:
            problems.append(f"{row[0]} has no proof")
        problems += [
            f"{row[0]}: there is no {proof}" for proof in proofs if not _exists(proof, checks, roots)
        ]
    refuse(problems, "Name a `check:ID`, a `tests/FILE.py::TEST` or a `benchmarks/FILE.py` that exists.")
    found = f"Each of {len(rows)} requirements names a check, test or benchmark that exists."
    missed = [row[0] for row in rows if row[1].startswith("**Missed")]
    return f"{found} By the matrix's own word, these are not met: {', '.join(missed)}." if missed else found
