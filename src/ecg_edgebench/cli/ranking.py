"""The command that turns runs into a leaderboard."""

import itertools
import math
import shlex
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ecg_edgebench.cli.options import (
    FOLDER,
    PATH,
    json_option,
    no_docker_option,
    print_json,
    print_table,
    safe_text,
    say,
    task_repo_option,
)
from ecg_edgebench.errors import CannotDo, progress
from ecg_edgebench.paths import Repo

if TYPE_CHECKING:
    from ecg_edgebench.analysis.leaderboard.boards import Ranked
    from ecg_edgebench.results.board import Leaderboard

CLUSTER_JOBS = 8
_ALWAYS_WRITTEN = ("index.html", "runs.csv", "leaderboard.json", "leaderboard.tex", "leaderboard.md")


def _hours(context: click.Context, parameter: click.Parameter, text: str | None) -> list[float]:
    if text is None:
        return []
    try:
        hours = [float(hour) for hour in text.split(",")]
    except ValueError:
        hours = []
    if not hours or len(hours) > 100 or not all(0 <= hour < math.inf for hour in hours):
        raise click.BadParameter("give up to 100 numbers of hours between commas, such as 2,4,6.")
    return list(dict.fromkeys(hours))


def _exclusions(context: click.Context, parameter: click.Parameter, given: Sequence[str]) -> dict[str, str]:
    return {run: reason.strip() for run, _, reason in (each.partition("=") for each in given)}


def _transcript_reader() -> Callable[[bytes], str]:
    from ecg_edgebench import releases

    try:
        releases.locate()
    except CannotDo as absent:
        progress(f"Transcripts are shown as the agents wrote them. {absent}")
        return lambda log: log.decode(errors="replace")
    from ecg_edgebench.harness.transcripts import as_text

    return as_text


def publish(ranked: "Leaderboard", boards: Mapping[str, "Ranked"], repo: Repo, out: Path) -> None:
    from ecg_edgebench.analysis import keys
    from ecg_edgebench.analysis.leaderboard.publishing import entries_and_pages
    from ecg_edgebench.report.folder import write_board
    from ecg_edgebench.report.publication import summary_files  # Matplotlib is slow to import

    command = keys.masked(shlex.join(["ecg-edgebench", *sys.argv[1:]]), guessing=False)
    progress(f"Writing {out}")
    files = entries_and_pages(boards, _transcript_reader()), summary_files(ranked, repo, command)
    write_board(out, itertools.chain(*files))
    progress(f"Wrote {out / 'index.html'}, with its tables, figures, entries and runs' pages beside it")


def rank_runs(
    paths: Sequence[Path],
    repo: Repo,
    *,
    hours: Sequence[float] = (),
    jobs: int | None = None,
    backend: str = "local",
    use_docker: bool = True,
    exclude: Mapping[str, str] = {},
    counting: Sequence[str] = (),
    strict: bool = False,
    with_reference: bool = True,
    out: Path | None = None,
) -> "Leaderboard":
    """All that the command does, short of printing. Without the reference there are no overall points."""
    from ecg_edgebench.analysis.leaderboard.boards import rank_task
    from ecg_edgebench.analysis.leaderboard.grouping import read_study, with_hours
    from ecg_edgebench.analysis.leaderboard.overall import leaderboard_of
    from ecg_edgebench.analysis.leaderboard.rules import Rules
    from ecg_edgebench.cli.judge_place import for_untrusted
    from ecg_edgebench.judging.batch import Jobs, jobs_that_fit
    from ecg_edgebench.judging.judge import Judge
    from ecg_edgebench.judging.runners import Here
    from ecg_edgebench.report import captions, folder

    if out:
        folder.require_room(out, _ALWAYS_WRITTEN)  # before hours of judging
    rules = Rules(hours, exclude, sorted(set(counting)), strict, with_reference)
    studies, skipped = read_study(paths, repo, rules)
    for reason in skipped:
        progress(safe_text(f"warning: left out {reason}"))
    rules, runner, boards = (
        with_hours(rules, studies),
        for_untrusted(use_docker=use_docker, backend=backend),
        {},
    )
    for name, study in studies.items():
        fitting = jobs or CLUSTER_JOBS if backend == "k8s" else jobs_that_fit(study.final)
        if jobs and jobs > fitting:
            progress(f"{jobs} jobs share this machine, so a submission that is slow is judged again alone.")
        judges = Judge(study.task, runner), Judge(study.task, Here())
        boards[name] = rank_task(study, *judges, rules, Jobs(jobs or fitting, fitting))
    ranked = leaderboard_of(boards, skipped)
    if ranked.incomplete:
        progress(f"warning: {captions.INCOMPLETE} Make that run again, or give --exclude for it.")
    if out:
        publish(ranked, boards, repo, out)
    return ranked


def show_leaderboard(ranked: "Leaderboard") -> None:
    from ecg_edgebench.report.tables import one_line, tables_of

    for table in tables_of(ranked):
        say(one_line(f"{table.caption} {table.left_out}".strip()))
        header, *rows = table.as_text()
        print_table(header, rows)
        say("".join(f"{one_line(note)}\n" for note in table.notes))
    for task, board in ranked.tasks.items():
        for run in board.runs:
            if not run.counted:
                say(f"{run.run_id} on {task} is not counted: {run.left_out}.")
            for flag in run.flags:
                say(f"{run.run_id} on {task}: {flag.message}")


@click.command()
@click.argument("paths", nargs=-1, required=True, type=PATH)
@click.option(
    "--hours", callback=_hours, help="Of the curves, such as 2,4,6. Default: six over the runs' time."
)
@click.option(
    "--exclude",
    multiple=True,
    metavar="RUN_ID[=REASON]",
    callback=_exclusions,
    help="List this run, but do not count it. The captions give the reason.",
)
@click.option(
    "--count", "counting", multiple=True, metavar="FLAG", help="Count runs with this flag after all."
)
@click.option("--strict", is_flag=True, help="Count only runs that had EdgeBench's official settings.")
@click.option("--jobs", type=click.IntRange(1, 256), help="Judgings at a time. Default: as many as fit.")
@click.option(
    "--backend",
    type=click.Choice(["local", "docker", "k8s"], case_sensitive=False),
    default="local",
    show_default=True,
    help="local confines as `audit` does. The others are SForge's own.",
)
@click.option("--out", type=FOLDER, help="Gets index.html, the tables, figures, entries and runs' pages.")
@no_docker_option
@json_option
@task_repo_option
def leaderboard(
    paths: tuple[Path, ...],
    hours: list[float],
    exclude: dict[str, str],
    counting: tuple[str, ...],
    strict: bool,
    jobs: int | None,
    backend: str,
    out: Path | None,
    no_docker: bool,
    as_json: bool,
    task_repo: Path | None,
) -> None:
    """Rank the models of SForge runs and Harbor jobs by their final score.

    Each PATH is an SForge log folder, run or task folder, or a Harbor job. Only fair trials count, and the
    others are listed with their cause. Each distinct submission is judged once, so after an interruption or a
    fault the same command goes on where it stopped.

    \b
    Examples:
      ecg-edgebench leaderboard logs --out board
      ecg-edgebench leaderboard logs/runs/a logs/runs/b --hours 1,6,12 --jobs 4 --json
      ecg-edgebench leaderboard logs --strict --exclude "RUN_ID=a trial of the set-up"
    """
    if no_docker and backend != "local":
        raise click.BadParameter("it goes only with --backend local.", param_hint="--no-docker")
    if strict and "other_settings" in counting:
        raise click.BadParameter("it contradicts --count other_settings. Give one.", param_hint="--strict")
    repo = Repo.find(task_repo)
    ranked = rank_runs(
        paths,
        repo,
        hours=hours,
        jobs=jobs,
        backend=backend,
        use_docker=not no_docker,
        exclude=exclude,
        counting=counting,
        strict=strict,
        out=out,
    )
    (print_json if as_json else show_leaderboard)(ranked)


COMMANDS = [leaderboard]
