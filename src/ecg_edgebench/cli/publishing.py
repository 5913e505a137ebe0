"""Commands that take a task to another harness, show results, and check this machine."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from ecg_edgebench.cli.options import (
    FINDING,
    FOLDER,
    PATH,
    cohort_option,
    complete_task,
    json_option,
    no_docker_option,
    open_task,
    platform_option,
    print_json,
    say,
    steps_option,
    task_repo_option,
)
from ecg_edgebench.errors import CannotDo, progress
from ecg_edgebench.paths import Repo

if TYPE_CHECKING:
    from ecg_edgebench.report.documents import Document
    from ecg_edgebench.task.benchmark import Platform


@click.command()
@click.argument("target", type=click.Choice(["sforge2", "harbor", "flower", "hub"], case_sensitive=False))
@click.argument("task", required=False, shell_complete=complete_task)
@click.option("--out", type=FOLDER, required=True, help="Where it goes. Nothing there is overwritten.")
@cohort_option
@click.option("--submission", type=click.Path(), help="For flower: the solution to run. Default: starter.")
@platform_option
@task_repo_option
def export(
    target: str,
    task: str | None,
    out: Path,
    cohort: str,
    submission: str | None,
    platform: "Platform | None",
    task_repo: Path | None,
) -> None:
    """Write the same task for another harness or engine, or all tasks for a dataset hub.

    For sforge2 and harbor, one folder takes several tasks. It holds the hidden labels: keep it from agents.
    Only hub does without a TASK. It holds no data, and names nothing of the final patients.

    \b
    Examples:
      ecg-edgebench export hub --out upload
      ecg-edgebench export sforge2 mitbih --out benchmark
      ecg-edgebench export harbor mitbih --cohort smoke --out dataset
      ecg-edgebench export flower fed --submission fedavg --out app
    """
    from ecg_edgebench.delivery import flower, generated, harbor, hub, sforge2
    from ecg_edgebench.judging import data, submissions
    from ecg_edgebench.task import benchmark, bundles
    from ecg_edgebench.task.loading import load_tasks

    if submission is not None and target != "flower":
        raise click.BadParameter("only the flower export holds a submission.", param_hint="--submission")
    if platform and target == "flower":
        raise click.BadParameter("the flower export has no image.", param_hint="--platform")
    if target == "hub":
        tasks = [open_task(task_repo, task)] if task else load_tasks(Repo.find(task_repo))
        cohorts = generated.choose_cohorts(tasks, cohort)
        hub.export([bundles.package(t, cohorts[t.id], platform or benchmark.PLATFORM) for t in tasks], out)
        say(f"Wrote {out}")
        return
    if task is None:
        raise click.MissingParameter(param_hint="'TASK'", param_type="argument")
    package = bundles.package(open_task(task_repo, task), cohort, platform or benchmark.PLATFORM)
    if package.cohort.caveat:
        progress(package.cohort.caveat)
    if target == "flower":
        name = "starter" if submission is None else submission
        read = submissions.read_submission(package.task, name, package.cohort.limits)
        if read.refusal:
            raise CannotDo(f"The judge would refuse {name}: {read.refusal}.")
        flower.export(package, out, read.files)
    elif target == "sforge2":
        out = sforge2.export(package, out, data.prepare(package.task, package.cohort))
    else:
        has_oracle = "reference" in package.task.solutions
        oracle = submissions.solution_files(package.task, "reference") if has_oracle else {}
        out = harbor.export(package, out, data.prepare(package.task, package.cohort), oracle)
    say(f"Wrote {out}")


def _audit_run(folder: Path, repo: Repo, steps: int, *, use_docker: bool) -> "Document":
    from ecg_edgebench.analysis import runs
    from ecg_edgebench.analysis.audit import Auditor
    from ecg_edgebench.cli.runners import for_untrusted
    from ecg_edgebench.judging.judge import Judge
    from ecg_edgebench.judging.submissions import require_solution
    from ecg_edgebench.report.documents import Document, Unaudited
    from ecg_edgebench.results import Flag
    from ecg_edgebench.task.loading import find_task

    run = runs.read_run(task := find_task(repo, runs.task_id_of(folder)), folder)
    if not run.entry():
        flags = [Flag(id="no_entry", message="It made no valid submission in its time."), *run.flags]
        return Document(Unaudited(run_id=run.id, flags=flags), folder, task.id, task)
    progress(f"Auditing {folder}")
    auditor = Auditor(Judge(task, for_untrusted(use_docker=use_docker)), require_solution(task, "starter"))
    return Document(auditor.of_run(run, steps, signals=False), folder, task.id, task)


@click.command()
@click.argument("paths", nargs=-1, required=True, type=PATH)
@click.option("--out", type=click.Path(path_type=Path, dir_okay=False), required=True, metavar="FILE.html")
@steps_option
@no_docker_option
@task_repo_option
def report(paths: tuple[Path, ...], out: Path, steps: int, no_docker: bool, task_repo: Path | None) -> None:
    """Write one HTML page, which needs no network, from results, audits or an SForge run.

    Each PATH is the output of judge, audit, compare or leaderboard with --json, a baseline_report.json, or
    an SForge run folder, which is audited first. The page shows hidden records: keep it from agents.

    \b
    Examples:
      ecg-edgebench judge mitbih starter --json > result.json
      ecg-edgebench report result.json --out report.html
      ecg-edgebench report logs/runs/RUN_ID --out run.html
    """
    from ecg_edgebench.analysis import runs
    from ecg_edgebench.files import write_atomically
    from ecg_edgebench.report import documents, page

    if any(path.resolve() == out.resolve() for path in paths):
        raise CannotDo(f"The page would replace its own input {out}. Give --out another name.")
    # Every path is checked before any run is audited, which takes long.
    repo, found = Repo.find(task_repo), []
    stored = {path: documents.read_result(path) for path in paths if not path.is_dir()}
    folders = {path: runs.require_task_folders(path) for path in paths if path.is_dir()}
    for path in dict.fromkeys(paths):
        if path in stored:
            found += documents.documents_of(stored[path], path, repo)
        else:
            found += [_audit_run(folder, repo, steps, use_docker=not no_docker) for folder in folders[path]]
    write_atomically(out, page.render(documents.with_ladders(found), repo))
    say(f"Wrote {out}")


@click.command()
@json_option
@task_repo_option
def doctor(as_json: bool, task_repo: Path | None) -> int:
    """Say what is missing on this machine, and the fix. It downloads and changes nothing.

    Exit 1 means that something is missing which `judge` needs. A warning limits only some commands.

    \b
    Examples:
      ecg-edgebench doctor
      ecg-edgebench doctor --json
    """
    from ecg_edgebench.cli.diagnosis import examine

    found = examine(Repo.find(task_repo))
    if as_json:
        print_json(found)
    else:
        for check in found.checks:
            say(f"{check.status:8} {check.id}: {check.message}")
            if check.fix:
                say(f"{'':8} Fix: {check.fix}")
    return 0 if found.ok else FINDING


COMMANDS = [export, report, doctor]
