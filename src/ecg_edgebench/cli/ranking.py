"""The command that turns runs into a leaderboard."""

import math
from collections.abc import Collection, Sequence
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
    say,
    task_repo_option,
)
from ecg_edgebench.errors import progress
from ecg_edgebench.paths import Repo

if TYPE_CHECKING:
    from ecg_edgebench.results.board import Leaderboard

CLUSTER_JOBS = 8
DEFAULT_HOURS = (2.0, 4.0, 6.0, 8.0, 10.0, 12.0)


def _hours(context: click.Context, parameter: click.Parameter, text: str) -> list[float]:
    try:
        hours = [float(hour) for hour in text.split(",")]
    except ValueError:
        hours = []
    if not hours or len(hours) > 100 or not all(0 <= hour < math.inf for hour in hours):
        raise click.BadParameter("give up to 100 numbers of hours between commas, such as 2,4,6.")
    return list(dict.fromkeys(hours))


def rank_runs(
    paths: Sequence[Path],
    repo: Repo,
    *,
    hours: Sequence[float] = DEFAULT_HOURS,
    jobs: int | None = None,
    backend: str = "local",
    use_docker: bool = True,
    exclude: Collection[str] = (),
    strict: bool = False,
    with_reference: bool = True,
    out: Path | None = None,
) -> "Leaderboard":
    """All that the command does, short of printing. Without the reference there are no overall points."""
    from ecg_edgebench.analysis.leaderboard.boards import rank_heat
    from ecg_edgebench.analysis.leaderboard.entries import write_entries
    from ecg_edgebench.analysis.leaderboard.overall import leaderboard_of
    from ecg_edgebench.analysis.leaderboard.run_rows import Rules
    from ecg_edgebench.analysis.leaderboard.study import read_study
    from ecg_edgebench.cli.runners import for_untrusted
    from ecg_edgebench.judging.batch import jobs_that_fit
    from ecg_edgebench.judging.judge import Judge
    from ecg_edgebench.judging.runners import Here
    from ecg_edgebench.report import captions

    heats, skipped = read_study(paths, repo, exclude)
    for reason in skipped:
        progress(f"warning: left out {reason}")
    runner = for_untrusted(use_docker=use_docker, backend=backend)
    rules, boards = Rules(hours, exclude, strict, with_reference), {}
    for name, heat in heats.items():
        fitting = CLUSTER_JOBS if backend == "k8s" else jobs_that_fit(heat.final)
        if jobs and jobs > fitting and backend != "k8s":
            progress(f"{jobs} jobs share this machine, so a submission that times out is judged again alone.")
        boards[name] = rank_heat(
            heat, Judge(heat.task, runner), Judge(heat.task, Here()), rules, jobs or fitting
        )
    ranked = leaderboard_of(boards, skipped)
    if ranked.incomplete:
        progress(f"warning: {captions.INCOMPLETE} Run this again, or give --exclude for such a run.")
    if out:
        from ecg_edgebench.report.listings import listing
        from ecg_edgebench.report.publication import write_leaderboard  # Matplotlib is slow to import

        listings = {entry.sha256: listing(entry.files) for entry in write_entries(boards.values(), out)}
        write_leaderboard(ranked, out, repo, listings)
        progress(f"Wrote {out / 'index.html'}, with its tables, curves and entries beside it")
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
            for flag in run.flags:
                say(f"{run.run_id} on {task}: {flag.message}")


@click.command()
@click.argument("paths", nargs=-1, required=True, type=PATH)
@click.option("--hours", default="2,4,6,8,10,12", show_default=True, callback=_hours, help="Of the curves.")
@click.option("--exclude", multiple=True, metavar="RUN_ID", help="List this run, but do not count it.")
@click.option("--strict", is_flag=True, help="Do not count runs that broke a rule or had other settings.")
@click.option("--jobs", type=click.IntRange(1, 256), help="Judgings at a time. Default: as many as fit.")
@click.option(
    "--backend",
    type=click.Choice(["local", "docker", "k8s"], case_sensitive=False),
    default="local",
    show_default=True,
    help="local confines as `audit` does. The others are SForge's own.",
)
@click.option("--out", type=FOLDER, help="Gets index.html, the tables, the curves and the entries.")
@no_docker_option
@json_option
@task_repo_option
def leaderboard(
    paths: tuple[Path, ...],
    hours: list[float],
    exclude: tuple[str, ...],
    strict: bool,
    jobs: int | None,
    backend: str,
    out: Path | None,
    no_docker: bool,
    as_json: bool,
    task_repo: Path | None,
) -> None:
    """Rank the models of SForge runs and Harbor jobs by their final score.

    Each PATH is an SForge log folder, run or task folder, or a Harbor job. Each distinct submission is judged
    once, so after an interruption or a fault the same command goes on where it stopped.

    \b
    Examples:
      ecg-edgebench leaderboard logs --out board
      ecg-edgebench leaderboard logs/runs/a logs/runs/b --hours 1,6,12 --jobs 4 --json
      ecg-edgebench leaderboard logs --strict --exclude RUN_ID
    """
    if no_docker and backend != "local":
        raise click.BadParameter("it goes only with --backend local.", param_hint="--no-docker")
    repo = Repo.find(task_repo)
    ranked = rank_runs(
        paths,
        repo,
        hours=hours,
        jobs=jobs,
        backend=backend,
        use_docker=not no_docker,
        exclude=exclude,
        strict=strict,
        out=out,
    )
    (print_json if as_json else show_leaderboard)(ranked)


COMMANDS = [leaderboard]
