"""Commands that prepare data and score submissions."""

import math
from pathlib import Path
from typing import Any

import click

from ecg_edgebench.cli.options import (
    FINDING,
    PATH,
    cohort_option,
    json_option,
    open_task,
    print_json,
    print_table,
    say,
    task_argument,
    task_repo_option,
    with_interval,
)
from ecg_edgebench.errors import progress

_SUBMISSION = click.Path()  # a path for the shell to complete, or the name of a solution


@click.command()
@task_argument
@cohort_option
@click.option("--pin", is_flag=True, help="First record the hashes of parts that have no pin yet.")
@task_repo_option
def data(task: str, cohort: str, pin: bool, task_repo: Path | None) -> None:
    """Fetch, verify and prepare a cohort.

    Files come from their publisher, or only from ECG_EDGEBENCH_MIRROR if that is set. Prepared data goes
    to ECG_EDGEBENCH_CACHE.

    \b
    Examples:
      ecg-edgebench data mitbih
      ecg-edgebench data my_task --pin
    """
    import json

    from ecg_edgebench import local
    from ecg_edgebench.files import read_versioned

    if pin:
        unpinned = open_task(task_repo, task)
        for file in local.pin(unpinned, unpinned.cohort(cohort)):
            say(f"Wrote {file}")
    chosen = open_task(task_repo, task)
    if caveat := chosen.cohort(cohort).caveat:
        progress(caveat)
    for name, folder in local.prepare(chosen, chosen.cohort(cohort)).items():
        say(f"{name}: {json.dumps(read_versioned(folder / 'manifest.json')['counts'])}\n  in {folder}")


def _show_result(result: dict[str, Any]) -> None:
    say(f"{result['task']}, cohort {result['cohort']}, {result['seconds']:.1f} s\n{result['summary']}")
    if result["valid"]:
        low, high = result["metrics"]["interval"]
        say(f"95% interval, resampling records: {low:.1f} to {high:.1f}")
        say("The agent would see: " + ", ".join(f"{k} {v}" for k, v in result["feedback"]["metrics"].items()))
    elif result["log"].strip() and result["log"].strip() not in result["summary"]:
        say(f"The end of its output:\n{result['log'][-2000:]}")
    if missing := [name for name, applied in result["isolation"].items() if not applied]:
        say(f"Not confined by: {', '.join(missing)}. See `ecg-edgebench doctor`.")


@click.command()
@task_argument
@click.argument("submission", type=_SUBMISSION)
@cohort_option
@click.option("--time-limit", type=float, metavar="SECONDS", help="Instead of the task's own limit.")
@json_option
@task_repo_option
def judge(
    task: str, submission: str, cohort: str, time_limit: float | None, as_json: bool, task_repo: Path | None
) -> int:
    """Score a submission with the real evaluator, without Docker.

    SUBMISSION is a folder, .tar.gz, .zip or .py file, or one of the task's own solutions.

    \b
    Examples:
      ecg-edgebench judge mitbih starter --cohort smoke
      ecg-edgebench judge mitbih ./solution --json
    """
    from ecg_edgebench import local

    if time_limit is not None and not 0 < time_limit < math.inf:
        raise click.BadParameter("give a number of seconds above 0.", param_hint="--time-limit")
    chosen = open_task(task_repo, task)
    result = local.judge(chosen, submission, chosen.cohort(cohort), time_limit=time_limit).result
    (print_json if as_json else _show_result)(result)
    return 0 if result["valid"] else FINDING


COMMANDS = [data, judge]
