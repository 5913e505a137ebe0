"""The command that turns runs into a leaderboard."""

import math
from collections import defaultdict
from collections.abc import Sequence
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
from ecg_edgebench.errors import CannotDo, progress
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
    out: Path | None = None,
) -> "Leaderboard":
    """All that the command does, short of printing."""
    from ecg_edgebench.analysis import runs
    from ecg_edgebench.analysis.leaderboard import task_board
    from ecg_edgebench.cli.runners import for_untrusted
    from ecg_edgebench.judging.batch import jobs_that_fit
    from ecg_edgebench.judging.judge import Judge
    from ecg_edgebench.judging.runners import Here
    from ecg_edgebench.judging.submissions import require_solution
    from ecg_edgebench.results.board import Leaderboard
    from ecg_edgebench.task.loading import task_with_id
    from ecg_edgebench.task.model import OFFICIAL

    by_task, boards, skipped = defaultdict[str, list[Path]](list), {}, []
    for folder in dict.fromkeys(folder for path in paths for folder in runs.require_task_folders(path)):
        by_task[runs.task_id_of(folder)].append(folder)
    runner = for_untrusted(use_docker=use_docker, backend=backend)
    for task_id, folders in sorted(by_task.items()):
        if not (task := task_with_id(repo, task_id)) or not task.final:
            lacking = "has no cohort `final` or `sealed`" if task else f"is no task of {repo.root}"
            skipped += [f"{folder.parent.name}: {task_id} {lacking}." for folder in folders]
            continue
        fitting = CLUSTER_JOBS if backend == "k8s" else jobs_that_fit(task.final)
        if jobs and jobs > fitting and backend != "k8s":
            progress(f"{jobs} jobs share this machine, so a submission that times out is judged again alone.")
        starter = Judge(task, Here())(require_solution(task, "starter"), task.cohort(OFFICIAL)).result
        read, copies = runs.without_copies([runs.read_run(task, folder) for folder in folders])
        skipped += copies
        boards[task_id] = task_board(Judge(task, runner), starter, read, hours, jobs or fitting)
    if not boards:
        raise CannotDo(f"No run can be ranked. {skipped[0]} Check --task-repo.")
    for reason in skipped:
        progress(f"warning: left out {reason}")
    ranked = Leaderboard(tasks=boards, skipped=skipped)
    if out:
        from ecg_edgebench.report.publication import write_leaderboard  # Matplotlib is slow to import

        write_leaderboard(ranked, out, repo)
        progress(f"Wrote {out / 'index.html'}, with its tables and curves beside it")
    return ranked


def show_leaderboard(ranked: "Leaderboard") -> None:
    from ecg_edgebench.report import tables

    for board in ranked.tasks.values():
        say(tables.caption(board))
        header, *rows = tables.rows_of(board)
        print_table(header, rows)
        for run in board.runs:
            for flag in run.flags:
                say(f"{run.run_id}: {flag.message}")


@click.command()
@click.argument("paths", nargs=-1, required=True, type=PATH)
@click.option("--hours", default="2,4,6,8,10,12", show_default=True, callback=_hours, help="Of the curves.")
@click.option("--jobs", type=click.IntRange(1, 256), help="Judgings at a time. Default: as many as fit.")
@click.option(
    "--backend",
    type=click.Choice(["local", "docker", "k8s"], case_sensitive=False),
    default="local",
    show_default=True,
    help="local confines as `audit` does. The others are SForge's own; k8s is untried on a cluster.",
)
@click.option("--out", type=FOLDER, help="Gets index.html, the tables and the curves.")
@no_docker_option
@json_option
@task_repo_option
def leaderboard(
    paths: tuple[Path, ...],
    hours: list[float],
    jobs: int | None,
    backend: str,
    out: Path | None,
    no_docker: bool,
    as_json: bool,
    task_repo: Path | None,
) -> None:
    """Rank the models of SForge runs by their final score.

    Each PATH is an SForge log folder, run or task folder. Each distinct submission is judged once, so after
    an interruption the same command goes on where it stopped.

    \b
    Examples:
      ecg-edgebench leaderboard logs --out board
      ecg-edgebench leaderboard logs/runs/a logs/runs/b --hours 1,6,12 --jobs 4 --json
    """
    if no_docker and backend != "local":
        raise click.BadParameter("it goes only with --backend local.", param_hint="--no-docker")
    repo = Repo.find(task_repo)
    ranked = rank_runs(
        paths, repo, hours=hours, jobs=jobs, backend=backend, use_docker=not no_docker, out=out
    )
    (print_json if as_json else show_leaderboard)(ranked)


COMMANDS = [leaderboard]
