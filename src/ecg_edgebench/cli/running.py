"""The command that sets agents to work."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from ecg_edgebench.cli.options import (
    FINDING,
    FOLDER,
    complete_task,
    json_option,
    print_json,
    print_table,
    say,
    task_repo_option,
)
from ecg_edgebench.cli.ranking import rank_runs, show_leaderboard
from ecg_edgebench.errors import progress
from ecg_edgebench.paths import Repo

if TYPE_CHECKING:
    from ecg_edgebench.harness.running.plan import Plan
    from ecg_edgebench.results.board import Leaderboard
    from ecg_edgebench.results.launch import LaunchedRun

SCRIPTED = "scripted"  # the model's name in a rehearsal


def _ranked(plan: "Plan", runs: "list[LaunchedRun]", repo: Repo) -> "Leaderboard | None":
    with_final = {package.task.id for package in plan.packages if package.task.final}
    sound = [run for run in runs if run.task in with_final and not run.problem]
    folders = [plan.logs / "runs" / run.run_id / run.task for run in sound]
    return rank_runs(folders, repo, with_reference=False) if folders else None  # a reference takes minutes


def _with_finals(runs: "list[LaunchedRun]", ranked: "Leaderboard") -> "list[LaunchedRun]":
    finals = {(row.run_id, task): row.final for task, board in ranked.tasks.items() for row in board.runs}
    return [run.model_copy(update={"final": finals.get((run.run_id, run.task))}) for run in runs]


def _show(plan: "Plan", runs: "list[LaunchedRun]") -> None:
    from ecg_edgebench.harness.running.display import clock

    scales = {package.task.id: package.task.scale for package in plan.packages}
    rows = []
    for run in runs:
        feedback = "-" if run.feedback is None else scales[run.task].show(run.feedback, more=1)
        started = "yes" if run.started else "NO"
        rows.append([run.run_id, run.task, started, clock(run.seconds), run.submissions, feedback])
    print_table(["run", "task", "started", "time", "graded", "best feedback"], rows)
    for run in runs:
        if run.problem:
            say(f"{run.run_id}, {run.task}: {run.problem}")


@click.command()
@click.argument("tasks", nargs=-1, metavar="[TASK]...", shell_complete=complete_task)
@click.option("--agent", required=True, metavar="NAME", help="One of SForge's, such as codex or claude-code.")
@click.option("--model", metavar="NAME", help="As the provider's API names it.")
@click.option("--effort", type=click.Choice(["low", "medium", "high", "max"], case_sensitive=False))
@click.option("--repeats", type=click.IntRange(1, 64), default=1, help="Runs of each task, all at once.")
@click.option(
    "--timeout", type=click.IntRange(1, 30 * 86400), metavar="SECONDS", help="Default: the official 12 hours."
)
@click.option(
    "--cpus", type=click.IntRange(1, 1024), help="For each agent and judge. Default: the official 4."
)
@click.option("--backend", type=click.Choice(["docker", "k8s"], case_sensitive=False), default="docker")
@click.option("--judge-host", metavar="ADDRESS", help="For k8s: this machine's address, as pods reach it.")
@click.option("--enable-internet", is_flag=True, help="Leave the firewall alone. The leaderboard flags it.")
@click.option("--rehearse", is_flag=True, help="A few minutes with a scripted model. It needs no key.")
@click.option(
    "--agent-program",
    type=click.Path(path_type=Path, exists=True, dir_okay=False, resolve_path=True),
    help="The agent's executable, to install in place of npm's.",
)
@click.option("--delivery", type=FOLDER, default=".", help="The folder with sforge/. Default: here.")
@click.option("--logs", type=FOLDER, help="SForge's log folder. Default: logs, or rehearsals.")
@json_option
@task_repo_option
def run(
    tasks: tuple[str, ...],
    agent: str,
    model: str | None,
    effort: str | None,
    repeats: int,
    timeout: int | None,
    cpus: int | None,
    backend: str,
    judge_host: str | None,
    enable_internet: bool,
    rehearse: bool,
    agent_program: Path | None,
    delivery: Path,
    logs: Path | None,
    as_json: bool,
    task_repo: Path | None,
) -> int:
    """Check this machine, build what is missing, and let an agent work on the tasks through SForge.

    The key comes from SFORGE_AGENT_API_KEY. Exit 1 means that an agent did not start, or that a rehearsal
    failed. Ctrl-C stops the runs, and keeps what was graded.

    \b
    Examples:
      ecg-edgebench run mitbih --agent codex --rehearse
      ecg-edgebench run --agent claude-code --model MODEL --repeats 3
    """
    from ecg_edgebench import releases
    from ecg_edgebench.containers import engine
    from ecg_edgebench.delivery import generated
    from ecg_edgebench.results.launch import Launch
    from ecg_edgebench.task import benchmark, bundles
    from ecg_edgebench.task.loading import find_task, load_tasks
    from ecg_edgebench.task.model import OFFICIAL

    if model is None and not rehearse:
        raise click.UsageError("Give --model, or --rehearse to try without one.")
    if judge_host and backend != "k8s":
        raise click.BadParameter("it goes only with --backend k8s.", param_hint="--judge-host")
    repo, cohorts = Repo.find(task_repo, delivery), generated.delivered_cohorts(delivery)
    chosen = {task.id: task for task in [find_task(repo, name) for name in tasks] or load_tasks(repo)}
    releases.locate()  # only now is SForge known to be there
    from ecg_edgebench.harness.running import agents, fitness
    from ecg_edgebench.harness.running.plan import Plan
    from ecg_edgebench.harness.running.study import Study

    fitness.require_release()
    platform = generated.delivered_platform(delivery)
    plan = Plan(
        packages=[
            bundles.package(task, cohorts.get(task.id, OFFICIAL), platform) for task in chosen.values()
        ],
        delivery=delivery.resolve(),
        logs=(logs or Path("rehearsals" if rehearse else "logs")).resolve(),
        agent=agents.find(agent),
        model=SCRIPTED if model is None else model,
        effort=effort,
        repeats=repeats,
        timeout=timeout,
        cpus=cpus or benchmark.RUN_SETTINGS["work_cpu_limit"],
        backend=backend,
        judge_host=judge_host,
        internet=enable_internet,
        rehearsal=rehearse,
        program=agent_program,
    )
    client = engine.connect()
    plan = fitness.fitted(plan, client)
    plan.logs.mkdir(parents=True, exist_ok=True)
    study = Study(plan, client)
    try:
        study.carry_out()
    except KeyboardInterrupt:
        progress(f"The runs were stopped. What was graded is kept in {plan.logs}.")
        raise
    runs = study.results()
    if not as_json:
        _show(plan, runs)
    ranked = _ranked(plan, runs, repo) if rehearse else None
    if as_json:
        print_json(Launch(logs=str(plan.logs), runs=_with_finals(runs, ranked) if ranked else runs))
    elif ranked:
        show_leaderboard(ranked)
        say("A rehearsal ends early and has other settings, so such flags are to be expected.")
        if plan.sealed:
            say("SForge recorded the internet as on, but the agent's container had no network.")
    elif not rehearse:
        say(f"To rank these runs: ecg-edgebench leaderboard {plan.logs} --out board")
    return FINDING if any(run.problem if rehearse else not run.started for run in runs) else 0


COMMANDS = [run]
