"""Commands that make and check a delivery."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from ecg_edgebench.cli.options import (
    FINDING,
    FOLDER,
    PATH,
    cohort_option,
    complete_task,
    json_option,
    platform_option,
    print_json,
    print_table,
    say,
    task_repo_option,
)
from ecg_edgebench.errors import CannotDo, progress
from ecg_edgebench.paths import Repo

if TYPE_CHECKING:
    from ecg_edgebench.task.benchmark import Platform


@click.command()
@click.option("--check", is_flag=True, help="Write nothing; fail if the delivery differs from its sources.")
@click.option("--out", type=FOLDER, default=".", help="Where sforge/ and provenance/ go. Default: here.")
@cohort_option
@platform_option
@task_repo_option
def generate(check: bool, out: Path, cohort: str, platform: "Platform | None", task_repo: Path | None) -> int:
    """Write the SForge package and its ledgers.

    \b
    Examples:
      ecg-edgebench generate
      ecg-edgebench generate --check
      ecg-edgebench generate --cohort smoke --out trial
      ecg-edgebench generate --platform linux/arm64
    """
    from ecg_edgebench.delivery import generated
    from ecg_edgebench.task import benchmark, sources
    from ecg_edgebench.task.loading import load_tasks

    tasks = load_tasks(Repo.find(task_repo))
    cohorts = generated.choose_cohorts(tasks, cohort)
    platform = platform or (generated.delivered_platform(out) if check else benchmark.PLATFORM)
    files = generated.render(tasks, cohorts, platform)
    if platform != benchmark.PLATFORM:
        progress(f"warning: images for {platform} are untried, and their scores may differ by rounding")
    for task in tasks:
        progress(
            f"{task.id}: cohort {cohorts[task.id]}. {task.cohorts[cohorts[task.id]].caveat or ''}".strip()
        )
        for path in sources.agent_sources(task).values():
            if not sources.ships(path):
                raise CannotDo(
                    f"{path} would be missing from the agent's workspace, since only "
                    f"{' '.join(sources.TEXT_SUFFIXES)} files ship. Remove it, or have a builder make it."
                )
    if not check:
        generated.write(out, files)
        for stray in generated.strays(out, list(files)):
            progress(f"warning: {stray}")
        say(f"Wrote {', '.join(files)} under {out}")
        return 0
    problems = generated.drift(out, files) + generated.strays(out, list(files))
    say("\n".join([*problems, "Run `ecg-edgebench generate`."]) if problems else "No drift.")
    return FINDING if problems else 0


_delivery_option = click.option(
    "--delivery", type=FOLDER, default=".", help="The folder with sforge/. Its own task_repo/ comes first."
)


@click.command()
@click.option("--upstream", type=PATH, help="A checkout of SForge. Default: the installed one.")
@_delivery_option
@json_option
@task_repo_option
def validate(upstream: Path | None, delivery: Path, as_json: bool, task_repo: Path | None) -> int:
    """Audit a delivery, with no data, Docker or network, and write validation_report.json in it.

    \b
    Examples:
      ecg-edgebench validate
      ecg-edgebench validate --upstream ../EdgeBench --json
    """
    from ecg_edgebench.validation import checks

    report = checks.validate(Repo.find(task_repo, delivery), delivery.resolve(), upstream)
    if as_json:
        print_json(report)
    else:
        print_table(["check", "status", "message"], ([c.id, c.status, c.message] for c in report.checks))
        say(", ".join(f"{count} {status.replace('_', ' ')}" for status, count in report.counts.items()))
    return FINDING if report.counts["failed"] else 0


@click.command()
@click.argument("task", required=False, shell_complete=complete_task)
@_delivery_option
@json_option
@task_repo_option
def baseline(task: str | None, delivery: Path, as_json: bool, task_repo: Path | None) -> int:
    """Build with SForge, score the starter and the shortcuts in Docker, write baseline_report.json.

    The cohort and the platform are those that the delivery was generated with.

    \b
    Examples:
      ecg-edgebench baseline
      ecg-edgebench baseline mitbih --json
    """
    from ecg_edgebench import releases
    from ecg_edgebench.containers import engine
    from ecg_edgebench.task.loading import find_task, load_tasks
    from ecg_edgebench.validation.records import problems

    repo = Repo.find(task_repo, delivery)
    tasks = [find_task(repo, task)] if task else load_tasks(repo)
    client = engine.connect()
    releases.locate()
    from ecg_edgebench.validation.baseline import record  # only now is SForge known to be there

    report = record(client, tasks, delivery.resolve())
    entries = {each.id: report.tasks[each.id] for each in tasks}
    if as_json:
        print_json(report)
    else:
        for name, entry in entries.items():
            stopped = f"all {len(entry.shortcuts.results)} shortcuts were stopped"
            say(f"{name}: the starter scores {entry.score:.4f}; {'; '.join(problems(entry)) or stopped}")
    return FINDING if any(map(problems, entries.values())) else 0


@click.command()
@click.argument("task_id")
@click.option(
    "--kind",
    type=click.Choice(["beats", "recordings", "custom"], case_sensitive=False),
    default="beats",
    help="An answer for each beat (the default) or each recording; or no kit, and a signal in blocks.",
)
@click.option("--task-repo", type=FOLDER, default="task_repo", help="Where to put it. Default: ./task_repo.")
def new(task_id: str, kind: str, task_repo: Path) -> None:
    """Start a small task that already generates, validates and scores.

    \b
    Examples:
      ecg-edgebench new my_task
      ecg-edgebench new my_task --kind recordings
      ecg-edgebench new my_task --kind custom
    """
    from ecg_edgebench.task.scaffold import create_task

    say(f"Made {create_task(task_repo, task_id, kind)}. Its task.yaml says what to change. Try:")
    for command in (f"judge {task_id} starter --cohort smoke", f"audit {task_id}", "generate", "validate"):
        say(
            f"  ecg-edgebench {command}"
            + ("" if task_repo == Path("task_repo") else f" --task-repo {task_repo}")
        )


COMMANDS = [generate, validate, baseline, new]
