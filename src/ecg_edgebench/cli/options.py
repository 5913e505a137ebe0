"""Arguments and output that commands share. Commands import their work late, to start quickly."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ecg_edgebench.errors import CannotDo
from ecg_edgebench.paths import Repo

if TYPE_CHECKING:
    from ecg_edgebench.schema import Stored
    from ecg_edgebench.task.model import Task

HELP_SETTINGS = {"help_option_names": ["-h", "--help"], "max_content_width": 100}
FINDING = 1
PATH = click.Path(path_type=Path)
FOLDER = click.Path(path_type=Path, file_okay=False)


def open_task(task_repo: Path | None, prefix: str) -> "Task":
    from ecg_edgebench.task.loading import find_task

    return find_task(Repo.find(task_repo), prefix)


def complete_task(context: click.Context, parameter: click.Parameter, typed: str) -> list[str]:
    try:
        folders = Repo.find(context.params.get("task_repo")).folders_by_id()
    except CannotDo:
        return []
    return [name for name in folders if name.startswith(typed)]


def _complete_cohort(context: click.Context, parameter: click.Parameter, typed: str) -> list[str]:
    from ecg_edgebench.task.loading import find_task

    prefix = context.params.get("task") or next(iter(context.args), "")
    try:
        repo = Repo.find(context.params.get("task_repo"))
        tasks = [find_task(repo, name) for name in repo.folders_by_id() if name.startswith(prefix)]
    except CannotDo:
        return []
    names = {name for task in tasks for name in task.cohorts}
    return sorted(name for name in names if name.startswith(typed))


task_argument = click.argument("task", shell_complete=complete_task)
task_repo_option = click.option(
    "--task-repo", type=FOLDER, help="Where the tasks are. Default: ./task_repo, else the packaged one."
)
cohort_option = click.option(
    "--cohort",
    default="official",
    show_default=True,
    metavar="NAME",
    shell_complete=_complete_cohort,
    help="One of the task's cohorts. official gives feedback, final ranks runs, and smoke is synthetic.",
)
steps_option = click.option(
    "--steps", type=click.IntRange(2), default=12, show_default=True, help="Of a run, at most."
)
no_docker_option = click.option(
    "--no-docker", is_flag=True, help="Confine a run's submissions on this machine instead."
)
platform_option = click.option(
    "--platform",
    type=click.Choice(["linux/amd64", "linux/arm64", "amd64", "arm64"], case_sensitive=False),
    metavar="linux/amd64|linux/arm64",
    callback=lambda context, parameter, name: name and f"linux/{name.removeprefix('linux/')}",
    help="Of the images. Default: linux/amd64. linux/arm64, for Apple Silicon, is untried.",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object and nothing else.")


def safe_text(text: object) -> str:
    """Text from a task or submission must not drive the terminal."""
    return "".join(c if c.isprintable() or c in "\n\t" else "?" for c in str(text))


def say(text: object) -> None:
    click.echo(safe_text(text))


def print_json(content: "Stored") -> None:
    click.echo(json.dumps(content.as_json(), allow_nan=False))


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for title in header:
        table.add_column(Text(safe_text(title)), overflow="fold")
    for row in rows:
        table.add_row(*(Text(safe_text(cell)) for cell in row))
    console = Console()
    if console.is_terminal:
        console.print(table)
        return
    wide = Console(width=1000)  # one line for each row, for files and pipes
    with wide.capture() as captured:
        wide.print(table)
    header_line, _, *lines = (line.rstrip() for line in captured.get().splitlines())
    click.echo("\n".join([header_line, *lines]))
