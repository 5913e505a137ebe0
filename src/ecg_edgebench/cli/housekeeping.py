"""The commands that look after this machine: its cache, and what it lacks."""

from pathlib import Path

import click

from ecg_edgebench.cli.options import FINDING, json_option, print_json, print_table, say, task_repo_option
from ecg_edgebench.paths import Repo


def _megabytes(size: int) -> str:
    return f"{size / 1e6:,.1f} MB"


@click.command()
@click.option(
    "--clear",
    type=click.Choice(["stale", "results", "downloads", "all"], case_sensitive=False),
    help="Remove the entries of this kind. Files that are not ours always stay.",
)
@json_option
@task_repo_option
def cache(clear: str | None, as_json: bool, task_repo: Path | None) -> None:
    """Show what ECG_EDGEBENCH_CACHE holds, and clear it.

    A part is prepared data, and is stale once its task no longer leads to it. Downloads wait for an
    unfinished part. Results are those that `audit`, `compare` and `leaderboard` have stored.

    \b
    Examples:
      ecg-edgebench cache
      ecg-edgebench cache --clear stale
      ecg-edgebench cache --clear results --json
    """
    from ecg_edgebench.judging import inventory

    found = inventory.take(Repo.find(task_repo), clear)
    if as_json:
        print_json(found)
        return
    if found.entries:
        rows = ([e.task, e.kind, Path(e.path).name, _megabytes(e.bytes)] for e in found.entries)
        print_table(["task", "kind", "folder", "size"], rows)
    if clear:
        say(f"Cleared {_megabytes(sum(entry.bytes for entry in found.cleared))}.")
    say(f"{found.folder} holds {_megabytes(found.bytes)} of ours.")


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


COMMANDS = [cache, doctor]
