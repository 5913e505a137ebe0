"""The command that writes a task for another harness, a dataset hub, or a person."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from ecg_edgebench.cli.options import (
    FOLDER,
    cohort_option,
    complete_task,
    open_task,
    platform_option,
    say,
    task_repo_option,
)
from ecg_edgebench.errors import CannotDo, progress
from ecg_edgebench.paths import Repo

if TYPE_CHECKING:
    from ecg_edgebench.task.benchmark import Platform
    from ecg_edgebench.task.model import Task

TARGETS = ["sforge2", "harbor", "flower", "hub", "workspace"]


def _for_a_hub(tasks: "list[Task]", cohort: str, platform: "Platform", out: Path) -> None:
    from ecg_edgebench.delivery import generated, hub
    from ecg_edgebench.files import new_folder, write_tree
    from ecg_edgebench.task import bundles
    from ecg_edgebench.validation import checks

    cohorts = generated.choose_cohorts(tasks, cohort)
    packages = [bundles.package(task, cohorts[task.id], platform) for task in tasks]
    with new_folder(out) as folder:
        write_tree(folder, hub.upload(packages))
        checks.refuse_failures(tasks, cohorts, platform)
    say("\n".join([*hub.about_final_labels(packages), f"Wrote {out}"]))


@click.command()
@click.argument("target", type=click.Choice(TARGETS, case_sensitive=False))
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
    workspace is what the agent gets, with its data, to work in without Docker.

    \b
    Examples:
      ecg-edgebench export workspace mitbih --out work
      ecg-edgebench export hub --out upload
      ecg-edgebench export sforge2 mitbih --out benchmark
      ecg-edgebench export harbor mitbih --cohort smoke --out dataset
      ecg-edgebench export flower fed --submission fedavg --out app
    """
    from ecg_edgebench.delivery import flower, harbor, sforge2
    from ecg_edgebench.files import new_folder
    from ecg_edgebench.judging import data, submissions, workspace
    from ecg_edgebench.task import benchmark, bundles
    from ecg_edgebench.task.loading import load_tasks

    if submission is not None and target != "flower":
        raise click.BadParameter("only the flower export holds a submission.", param_hint="--submission")
    if platform and target in ("flower", "workspace"):
        raise click.BadParameter(f"the {target} export has no image.", param_hint="--platform")
    if target == "hub":
        tasks = [open_task(task_repo, task)] if task else load_tasks(Repo.find(task_repo))
        _for_a_hub(tasks, cohort, platform or benchmark.PLATFORM, out)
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
    elif target == "workspace":
        with new_folder(out) as folder:
            workspace.write_workspace(package, folder)
    elif target == "sforge2":
        out = sforge2.export(package, out, data.prepare(package.task, package.cohort))
    else:
        has_oracle = "reference" in package.task.solutions
        oracle = submissions.solution_files(package.task, "reference") if has_oracle else {}
        out = harbor.export(package, out, data.prepare(package.task, package.cohort), oracle)
    say(f"Wrote {out}")


COMMANDS = [export]
