"""Commands that prepare data and score submissions."""

import math
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ecg_edgebench.cli.options import (
    FINDING,
    FOLDER,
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
)
from ecg_edgebench.errors import CannotDo, progress

if TYPE_CHECKING:
    from ecg_edgebench.results import Audit, ComparedRow, Comparison, Result
    from ecg_edgebench.task.model import Task

_SUBMISSION = click.Path()  # a path for the shell to complete, or the name of a solution
_unconfined_option = click.option(
    "--unconfined",
    is_flag=True,
    help="Run it even if this machine cannot confine it. It can then change your files and its score.",
)


@click.command()
@task_argument
@cohort_option
@click.option("--pin", is_flag=True, help="First record the hashes of parts that have no pin yet.")
@click.option("--write-mirror", type=FOLDER, metavar="DIR", help="Also put the verified source files there.")
@task_repo_option
def data(task: str, cohort: str, pin: bool, write_mirror: Path | None, task_repo: Path | None) -> None:
    """Fetch, verify and prepare a cohort.

    Files come from their publisher, or only from ECG_EDGEBENCH_MIRROR if that is set. Prepared data goes
    to ECG_EDGEBENCH_CACHE.

    \b
    Examples:
      ecg-edgebench data mitbih
      ecg-edgebench data my_task --pin
      ecg-edgebench data mitbih --cohort final --write-mirror mirror
    """
    import json

    from ecg_edgebench.files import read_versioned
    from ecg_edgebench.judging import data as cache

    if pin:
        unpinned = open_task(task_repo, task)
        for file in cache.pin(unpinned, unpinned.cohort(cohort)):
            say(f"Wrote {file}")
    chosen = open_task(task_repo, task)
    if caveat := chosen.cohort(cohort).caveat:
        progress(caveat)
    for name, folder in cache.prepare(chosen, chosen.cohort(cohort), write_mirror).items():
        say(f"{name}: {json.dumps(read_versioned(folder / 'manifest.json')['counts'])}\n  in {folder}")


def _show_result(result: "Result") -> None:
    say(f"{result.task} {result.task_version}, cohort {result.cohort}, {result.seconds:.1f} s")
    say(result.summary)
    if result.valid:
        if result.interval:
            say(f"95% interval, resampling subjects: {result.scale.show_interval(result.interval)}")
        if not result.scale.percent:
            say(f"The metric is {result.scale.metric}, and the aim is to {result.scale.direction} it.")
        if result.groups:
            say(
                "By group: "
                + ", ".join(f"{name} {result.scale.show(score)}" for name, score in result.groups.items())
            )
        elif result.feedback.metrics:
            say("The agent would see: " + ", ".join(f"{k} {v}" for k, v in result.feedback.metrics.items()))
        for flag in result.flags:
            say(f"warning: {flag.message}")
    elif result.log.strip() and result.log.strip() not in result.summary:
        say(f"The end of its output:\n{result.log[-2000:]}")
    if missing := [name for name, applied in result.isolation.items() if not applied]:
        say(f"Not confined by: {', '.join(missing)}. See `ecg-edgebench doctor`.")


@click.command()
@task_argument
@click.argument("submission", type=_SUBMISSION)
@cohort_option
@click.option("--time-limit", type=float, metavar="SECONDS", help="Instead of the task's own limit.")
@click.option(
    "--docker", "use_docker", is_flag=True, help="Judge in a container, with the images' libraries."
)
@_unconfined_option
@json_option
@task_repo_option
def judge(
    task: str,
    submission: str,
    cohort: str,
    time_limit: float | None,
    use_docker: bool,
    unconfined: bool,
    as_json: bool,
    task_repo: Path | None,
) -> int:
    """Score a submission with the real evaluator, by default without Docker.

    SUBMISSION is a folder, .tar.gz, .zip or .py file, or one of the task's own solutions.

    \b
    Examples:
      ecg-edgebench judge mitbih starter --cohort smoke
      ecg-edgebench judge mitbih ./solution --json
    """
    from ecg_edgebench.cli.judge_place import in_docker
    from ecg_edgebench.judging.judge import judge_once
    from ecg_edgebench.judging.runners import ForUser
    from ecg_edgebench.judging.submissions import read_submission

    if time_limit is not None and not 0 < time_limit < math.inf:
        raise click.BadParameter("give a number of seconds above 0.", param_hint="--time-limit")
    chosen = open_task(task_repo, task)
    split = chosen.cohort(cohort)
    if time_limit:
        split = split.with_seconds(time_limit)
    runner = in_docker() if use_docker else ForUser(unconfined=unconfined)
    result = judge_once(chosen, split, read_submission(chosen, submission, split.limits), runner).result
    (print_json if as_json else _show_result)(result)
    return 0 if result.valid else FINDING


def _show_audit(audit: "Audit") -> None:
    scale, with_interval = audit.scale, audit.scale.show_with_interval
    if final := audit.final:
        groups = "".join(f", {name} {scale.show(score)}" for name, score in final.submission_groups.items())
        say(f"Final score: {with_interval(final.submission, final.score_interval)}{groups}")
        say(f"Gain over {audit.against}: {with_interval(final.gain, final.interval, signed=True)}\n")
    if audit.run:
        rows = (
            [s.round, scale.show(s.official, more=1), scale.show(s.sealed, more=1), s.verdict]
            for s in audit.run.steps
        )
        print_table(["step", audit.feedback_cohort, audit.sealed_cohort, "against the step before"], rows)
        parting = audit.run.parts_after
        say(f"The two scores part after {parting}.\n" if parting else "The two scores do not part.\n")
    cohorts = {audit.feedback_cohort: audit.official, audit.sealed_cohort: audit.sealed} | audit.signals
    title = f"over {', '.join(audit.classes)}" if 0 < len(audit.classes) < 8 else "cohort"
    print_table(
        [title, "submission", "comparison", "gain (95% interval)"],
        (
            [
                name,
                scale.show(each.submission, more=1),
                scale.show(each.against, more=1),
                with_interval(each.gain, each.interval, signed=True),
            ]
            for name, each in cohorts.items()
        ),
    )
    for note in audit.notes:
        say(note)
    say(f"Verdict: {audit.verdict}. {audit.reason}")


def _audit_task(task: "Task", *, quick: bool, as_json: bool) -> int:
    from ecg_edgebench.analysis.task_audit import audit_task, main_solutions
    from ecg_edgebench.judging.judge import Judge
    from ecg_edgebench.judging.runners import Here
    from ecg_edgebench.judging.workspace import local_scorer
    from ecg_edgebench.report import task_audit as words
    from ecg_edgebench.task import bundles

    main = main_solutions(task)
    names = main if quick else list(dict.fromkeys([*main, *task.solutions]))
    with local_scorer(bundles.package(task)) as score_locally:
        found = audit_task(Judge(task, Here()), score_locally, names)
    if as_json:
        print_json(found)
    else:
        print_table(words.HEADER, (words.cells(found, row) for row in found.solutions))
        say("\n".join(["", *words.sentences(found), ""]))
        for finding in found.findings:
            say(f"{'UNSOUND' if finding.unsound else 'Note'}: {finding.message}")
        say(words.verdict(found))
    return 0 if found.sound else FINDING


@click.command()
@task_argument
@click.argument("submission", type=_SUBMISSION, required=False)
@click.option("--against", type=_SUBMISSION, help="The comparison. Default: starter.")
@click.option("--quick", is_flag=True, help="Skip the cohorts and solutions that the verdict does not need.")
@steps_option
@no_docker_option
@_unconfined_option
@json_option
@task_repo_option
def audit(
    task: str,
    submission: str | None,
    against: str | None,
    quick: bool,
    steps: int,
    no_docker: bool,
    unconfined: bool,
    as_json: bool,
    task_repo: Path | None,
) -> int:
    """Give a submission's final score, and say whether its gain holds on other patients.

    SUBMISSION may also be an SForge run folder: its entry is then audited, with the steps that led to it.
    Without one, it audits the task by its own solutions, and exits with 1 if the task is not worth running.

    \b
    Examples:
      ecg-edgebench audit my_task
      ecg-edgebench audit mitbih reference
      ecg-edgebench audit mitbih logs/runs/RUN_ID --json
    """
    from ecg_edgebench.analysis import runs
    from ecg_edgebench.analysis.audit import Auditor
    from ecg_edgebench.cli.judge_place import for_untrusted
    from ecg_edgebench.judging.judge import Judge
    from ecg_edgebench.judging.runners import ForUser
    from ecg_edgebench.judging.submissions import read_submission

    chosen = open_task(task_repo, task)
    if submission is None:
        if against:
            raise click.BadParameter("it goes only with a SUBMISSION.", param_hint="--against")
        return _audit_task(chosen, quick=quick, as_json=as_json)
    comparison = read_submission(chosen, against or "starter")
    if submission not in chosen.solutions and (run := runs.find_run(chosen, Path(submission))):
        auditor = Auditor(Judge(chosen, for_untrusted(use_docker=not no_docker)), comparison)
        found = auditor.of_run(run, steps, signals=not quick)
    else:
        auditor = Auditor(Judge(chosen, ForUser(unconfined=unconfined)), comparison)
        found = auditor.of_submission(read_submission(chosen, submission), signals=not quick)
    (print_json if as_json else _show_audit)(found)
    return FINDING if found.verdict == "does_not_transfer" or not found.valid else 0


def _show_comparison(table: "Comparison") -> None:
    def cells(row: "ComparedRow") -> list[str]:
        if not row.valid:
            return [row.label, "invalid"]
        figures = [*([row.deviation] if table.seeds > 1 else []), *row.columns.values()]
        return [
            row.label,
            table.scale.show_with_interval(row.score, row.interval),
            *("" if f is None else table.scale.show(f) for f in figures),
        ]

    lower = "A lower score is better. " if table.scale.sign < 0 else ""
    say(f"{table.task}, cohort {table.cohort}. {lower}{table.note or ''}".strip())
    seeds = [f"sd of {table.seeds} seeds"] if table.seeds > 1 else []
    print_table(["submission", "score (95% interval)", *seeds, *table.columns], map(cells, table.rows))
    for row in table.rows:
        if row.summary:
            say(f"{row.label}: {row.summary}")
    if table.published:
        say("")
        figures = ([f.method, f.score, f.cohort, f.source] for f in table.published)
        print_table(["published", "score", "cohort", "source"], figures)


@click.command()
@task_argument
@click.argument("submissions", nargs=-1, type=_SUBMISSION)
@cohort_option
@click.option("--seeds", type=click.IntRange(1, 10), help="Runs of each, with its `SEED = n` line replaced.")
@_unconfined_option
@json_option
@task_repo_option
def compare(
    task: str,
    submissions: tuple[str, ...],
    cohort: str,
    seeds: int | None,
    unconfined: bool,
    as_json: bool,
    task_repo: Path | None,
) -> int:
    """One table of scores with intervals; by default the task's own ladder of solutions.

    \b
    Examples:
      ecg-edgebench compare mitbih
      ecg-edgebench compare fed fedavg ./solution --seeds 3
    """
    from ecg_edgebench.analysis import runs
    from ecg_edgebench.analysis.compare import comparison
    from ecg_edgebench.judging.judge import Judge
    from ecg_edgebench.judging.runners import ForUser

    chosen = open_task(task_repo, task)
    for name in submissions:
        if name not in chosen.solutions and runs.task_folders(Path(name)):
            raise CannotDo(
                f"{name} holds SForge runs. Compare those with `ecg-edgebench leaderboard {name}`."
            )
    judging = Judge(chosen, ForUser(unconfined=unconfined))
    table = comparison(judging, list(submissions), chosen.cohort(cohort), seeds)
    (print_json if as_json else _show_comparison)(table)
    return 0 if all(row.valid for row in table.rows) else FINDING


COMMANDS = [data, judge, audit, compare]
