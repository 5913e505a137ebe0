"""Commands that take a task to another harness, show results, and check this machine."""

from pathlib import Path

import click

from ecg_edgebench.cli.options import (
    FINDING,
    FOLDER,
    PATH,
    cohort_option,
    json_option,
    no_docker_option,
    open_task,
    print_json,
    say,
    steps_option,
    task_argument,
    task_repo_option,
)
from ecg_edgebench.errors import CannotDo, progress


@click.command()
@click.argument("target", type=click.Choice(["sforge2", "harbor", "flower"], case_sensitive=False))
@task_argument
@click.option("--out", type=FOLDER, required=True, help="Where it goes. Nothing there is overwritten.")
@cohort_option
@click.option("--submission", type=click.Path(), help="For flower: the solution to run. Default: starter.")
@task_repo_option
def export(
    target: str, task: str, out: Path, cohort: str, submission: str | None, task_repo: Path | None
) -> None:
    """Write the same task for another harness or engine.

    For sforge2 and harbor, one folder takes several tasks. It holds the hidden labels: keep it from agents.

    \b
    Examples:
      ecg-edgebench export sforge2 mitbih --out benchmark
      ecg-edgebench export harbor mitbih --cohort smoke --out dataset
      ecg-edgebench export flower fed --submission fedavg --out app
    """
    from ecg_edgebench import bundle, submissions
    from ecg_edgebench.archive import BadArchive
    from ecg_edgebench.files import new_folder, temporary_folder
    from ecg_edgebench.formats import harbor, sforge2

    if submission is not None and target != "flower":
        raise click.BadParameter("only the flower export holds a submission.", param_hint="--submission")
    package = bundle.package(open_task(task_repo, task), cohort)
    if package.cohort.caveat:
        progress(package.cohort.caveat)
    if target != "flower":
        say(f"Wrote {(sforge2 if target == 'sforge2' else harbor).export(package, out)}")
        return
    from ecg_edgebench.formats import flower

    source = submissions.locate(package.task, "starter" if submission is None else submission)
    with temporary_folder() as scratch, new_folder(out) as app:
        try:
            folder = submissions.lay_out(package.task, source, scratch, package.cohort.limits)
        except BadArchive as error:
            raise CannotDo(f"Cannot unpack {source}: {error}. Give its folder instead.") from error
        flower.export(package, app, folder)
    say(f"Wrote {out}")


@click.command()
@click.argument("paths", nargs=-1, required=True, type=PATH)
@click.option("--out", type=click.Path(path_type=Path, dir_okay=False), required=True, metavar="FILE.html")
@steps_option
@no_docker_option
@task_repo_option
def report(paths: tuple[Path, ...], out: Path, steps: int, no_docker: bool, task_repo: Path | None) -> None:
    """Write one HTML page, which needs no network, from results, audits or an SForge run.

    Each PATH is the output of judge, audit or compare with --json, a baseline_report.json, or an SForge run
    folder, which is audited first. The page shows hidden records: keep it from agents.

    \b
    Examples:
      ecg-edgebench judge mitbih starter --json > result.json
      ecg-edgebench report result.json --out report.html
      ecg-edgebench report logs/runs/RUN_ID --out run.html
    """
    from ecg_edgebench.files import write_atomically
    from ecg_edgebench.paths import Repo
    from ecg_edgebench.report.inputs import read_inputs
    from ecg_edgebench.report.page import render

    if any(path.resolve() == out.resolve() for path in paths):
        raise CannotDo(f"The page would replace its own input {out}. Give --out another name.")
    write_atomically(out, render(read_inputs(paths, Repo.find(task_repo), steps, use_docker=not no_docker)))
    say(f"Wrote {out}")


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
    from ecg_edgebench.doctor import examine
    from ecg_edgebench.paths import Repo

    found = examine(Repo.find(task_repo))
    if as_json:
        print_json(found)
    else:
        for check in found["checks"]:
            say(f"{check['status']:8} {check['id']}: {check['message']}")
            if check["fix"]:
                say(f"{'':8} Fix: {check['fix']}")
    return 0 if found["ok"] else FINDING


COMMANDS = [export, report, doctor]
