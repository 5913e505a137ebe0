"""Commands that make and check a delivery."""

from pathlib import Path

import click

from ecg_edgebench.cli.options import FINDING, FOLDER, cohort_option, say, task_repo_option
from ecg_edgebench.errors import progress
from ecg_edgebench.paths import Repo


@click.command()
@click.option("--check", is_flag=True, help="Write nothing; fail if the delivery differs from its sources.")
@click.option("--out", type=FOLDER, default=".", help="Where sforge/ and provenance/ go. Default: here.")
@cohort_option
@task_repo_option
def generate(check: bool, out: Path, cohort: str, task_repo: Path | None) -> int:
    """Write the SForge package and its ledgers.

    \b
    Examples:
      ecg-edgebench generate
      ecg-edgebench generate --check
      ecg-edgebench generate --cohort smoke --out trial
    """
    from ecg_edgebench import bundle, delivery
    from ecg_edgebench.manifest import load_tasks

    tasks = load_tasks(Repo.find(task_repo))
    cohorts = delivery.choose_cohorts(tasks, cohort)
    files = delivery.render(tasks, cohorts)
    for task in tasks:
        progress(
            f"{task.id}: cohort {cohorts[task.id]}. {task.cohorts[cohorts[task.id]].caveat or ''}".strip()
        )
        for path in bundle.agent_sources(task).values():
            if not bundle.ships(path):
                progress(f"warning: left out {path}; only {' '.join(bundle.TEXT_SUFFIXES)} files ship")
    if not check:
        delivery.write(out, files)
        for name in delivery.strays(out, list(files)):
            progress(f"warning: {name} belongs to no task; remove it")
        say(f"Wrote {', '.join(files)} under {out}")
        return 0
    problems = delivery.drift(out, files)
    say("\n".join([*problems, "Run `ecg-edgebench generate`."]) if problems else "No drift.")
    return FINDING if problems else 0


COMMANDS = [generate]
