"""Commands that prepare data and score submissions."""

import math
from pathlib import Path
from typing import Any

import click

from ecg_edgebench.cli.options import (
    FINDING,
    cohort_option,
    json_option,
    no_docker_option,
    open_task,
    print_json,
    print_table,
    say,
    steps_option,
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


def _show_audit(audit: dict[str, Any]) -> None:
    if "run" in audit:
        rows = (
            [step["round"], f"{step['official']:.2f}", f"{step['sealed']:.2f}", step["verdict"]]
            for step in audit["run"]["steps"]
        )
        print_table(["best so far", "official", "sealed", "against the step before"], rows)
        parting = audit["run"]["parts_after"]
        say(f"The two scores part after {parting}.\n" if parting else "The two scores do not part.\n")
    cohorts = {"official": audit["official"], "sealed": audit["sealed"]} | audit["signals"]
    print_table(
        [
            f"over {', '.join(audit['classes'])}" if len(audit["classes"]) < 8 else "cohort",
            "submission",
            "comparison",
            "gain (95% interval)",
        ],
        (
            [
                name,
                f"{f['submission']:.2f}",
                f"{f['against']:.2f}",
                with_interval(f["gain"], f["interval"], "+"),
            ]
            for name, f in cohorts.items()
        ),
    )
    for note in audit["notes"]:
        say(note)
    say(f"Verdict: {audit['verdict']}. {audit['reason']}")


@click.command()
@task_argument
@click.argument("submission", type=_SUBMISSION)
@click.option("--against", type=_SUBMISSION, default="starter", show_default=True, help="The comparison.")
@click.option("--quick", is_flag=True, help="Skip the changed and noisy cohorts; the verdict needs neither.")
@steps_option
@no_docker_option
@json_option
@task_repo_option
def audit(
    task: str,
    submission: str,
    against: str,
    quick: bool,
    steps: int,
    no_docker: bool,
    as_json: bool,
    task_repo: Path | None,
) -> int:
    """Does a gain hold on patients who gave no feedback?

    SUBMISSION may also be an SForge run folder: its best-so-far submissions are then audited in order.

    \b
    Examples:
      ecg-edgebench audit mitbih reference
      ecg-edgebench audit mitbih logs/runs/RUN_ID --json
    """
    from ecg_edgebench import audit as audits
    from ecg_edgebench import runs

    chosen = open_task(task_repo, task)
    if submission not in chosen.solutions and (run := runs.find_run(chosen, Path(submission))):
        runner = audits.confined_runner(chosen, use_docker=not no_docker)
        found = audits.Auditor(chosen, runner).of_run(run, against, steps, signals=not quick)
    else:
        found = audits.Auditor(chosen).of_submission(submission, against, signals=not quick)
    (print_json if as_json else _show_audit)(found)
    return FINDING if found["verdict"] == "does_not_transfer" or not found["valid"] else 0


def _show_comparison(table: dict[str, Any]) -> None:
    def cells(row: dict[str, Any]) -> list[str]:
        if not row["valid"]:
            return [row["label"], "invalid"]
        spread = [f"{row['deviation']:.1f}"] if table["seeds"] > 1 else []
        extra = ("" if value is None else f"{value:.1f}" for value in row["columns"].values())
        return [row["label"], with_interval(row["score"], row["interval"]), *spread, *extra]

    say(f"{table['task']}, cohort {table['cohort']}. {table['note'] or ''}".strip())
    seeds = [f"sd of {table['seeds']} seeds"] if table["seeds"] > 1 else []
    print_table(["submission", "score (95% interval)", *seeds, *table["columns"]], map(cells, table["rows"]))
    for row in table["rows"]:
        if not row["valid"]:
            say(f"{row['label']}: {row['summary']}")
    if table["published"]:
        say("")
        figures = ([f["method"], f["score"], f["cohort"], f["source"]] for f in table["published"])
        print_table(["published", "score", "cohort", "source"], figures)


@click.command()
@task_argument
@click.argument("submissions", nargs=-1, type=_SUBMISSION)
@cohort_option
@click.option("--seeds", type=click.IntRange(1, 10), help="Runs of each, with its `SEED = n` line replaced.")
@json_option
@task_repo_option
def compare(
    task: str,
    submissions: tuple[str, ...],
    cohort: str,
    seeds: int | None,
    as_json: bool,
    task_repo: Path | None,
) -> int:
    """One table of scores with intervals; by default the task's own ladder of solutions.

    \b
    Examples:
      ecg-edgebench compare mitbih
      ecg-edgebench compare fed fedavg ./solution --seeds 3
    """
    from ecg_edgebench.compare import comparison

    chosen = open_task(task_repo, task)
    table = comparison(chosen, list(submissions), chosen.cohort(cohort), seeds)
    (print_json if as_json else _show_comparison)(table)
    return 0 if all(row["valid"] for row in table["rows"]) else FINDING


COMMANDS = [data, judge, audit, compare]
