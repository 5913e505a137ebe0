"""The command that draws results as a page."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from ecg_edgebench.cli.options import (
    PATH,
    no_docker_option,
    say,
    steps_option,
    task_repo_option,
)
from ecg_edgebench.errors import CannotDo, progress
from ecg_edgebench.paths import Repo

if TYPE_CHECKING:
    from ecg_edgebench.report.documents import Document


def _audit_run(folder: Path, repo: Repo, steps: int, *, use_docker: bool) -> "Document":
    from ecg_edgebench.analysis import runs
    from ecg_edgebench.analysis.audit import Auditor
    from ecg_edgebench.cli.judge_place import for_untrusted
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


COMMANDS = [report]
