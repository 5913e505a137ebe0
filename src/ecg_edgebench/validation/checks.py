"""The audit of a delivery: small named checks that need no data, Docker or network."""

from collections.abc import Callable
from pathlib import Path

from ecg_edgebench import paths, releases
from ecg_edgebench.delivery import generated
from ecg_edgebench.errors import CannotDo, progress
from ecg_edgebench.files import temporary_folder, to_json, write_atomically
from ecg_edgebench.results import Check, Validation
from ecg_edgebench.task.benchmark import Platform
from ecg_edgebench.task.loading import load_tasks
from ecg_edgebench.task.model import Task
from ecg_edgebench.validation import behaviour, leaks, programs, records, structure, tools
from ecg_edgebench.validation.context import Context, Failed, NotRun

# Each gives a sentence when it passes, and raises Failed or NotRun otherwise.
CHECKS: dict[str, Callable[[Context], str]] = {
    "harness": behaviour.harness,
    "schema": structure.schema,
    "drift": structure.drift,
    "source_ledger": structure.source_ledger,
    "file_ledger": structure.file_ledger,
    "shell_round_trip": structure.shell_round_trip,
    "hidden_material": leaks.hidden_material,
    "subjects": leaks.subjects,
    "tools": tools.tools,
    "smoke": behaviour.smoke,
    "evidence": behaviour.evidence,
    "loader": behaviour.loader,
    "agent_programs": programs.agent_programs,
    "grader": behaviour.grader,
    "selection": behaviour.selection,
    "baseline": records.baseline,
    "requirements": lambda context: records.requirements(context, list(CHECKS)),
}


def run_check(name: str, context: Context) -> Check:
    try:
        status, message = "passed", CHECKS[name](context)
    except NotRun as reason:
        status, message = "not_run", str(reason)
    except (Failed, CannotDo) as problem:
        status, message = "failed", str(problem)
    # Without this machine's paths, the report is the same everywhere.
    for folder, short in ((context.tasks[0].repo.root, "task_repo/"), (context.folder, "")):
        message = message.replace(f"{folder}/", short)
    return Check.model_validate({"id": name, "status": status, "message": message})


def refuse_failures(tasks: list[Task], cohorts: dict[str, str], platform: Platform) -> None:
    """Of what `generate` would write for these tasks."""
    progress("Validating what would be published")
    with temporary_folder() as folder:
        generated.write(folder, generated.render(tasks, cohorts, platform))
        context = Context(folder, tasks, releases.locate())
        checks = [run_check(name, context) for name in CHECKS]
    if failed := [f"- {check.id}: {check.message}" for check in checks if check.status == "failed"]:
        raise CannotDo("\n".join(["Nothing was written, since these checks of `validate` fail:", *failed]))


def validate(repo: paths.Repo, folder: Path, upstream: Path | None) -> Validation:
    if not (folder / paths.SFORGE_FOLDER).is_dir():
        raise CannotDo(f"{folder} has no sforge/ folder. Run `ecg-edgebench generate`, or check --delivery.")
    context, checks = Context(folder, load_tasks(repo), releases.locate(upstream)), []
    for name in CHECKS:
        progress(f"Checking {name}")
        checks.append(run_check(name, context))
    counts = {status: sum(c.status == status for c in checks) for status in ("passed", "failed", "not_run")}
    report = Validation(tasks=[task.id for task in context.tasks], counts=counts, checks=checks)
    write_atomically(folder / paths.VALIDATION_REPORT, to_json(report.as_json()))
    return report
