"""The command that sets agents to work."""

import math
import shlex
import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ecg_edgebench.cli.options import (
    FINDING,
    FOLDER,
    PATH,
    complete_task,
    json_option,
    print_json,
    say,
    task_repo_option,
)
from ecg_edgebench.cli.ranking import rank_runs, show_leaderboard
from ecg_edgebench.errors import progress
from ecg_edgebench.paths import Repo

if TYPE_CHECKING:
    from ecg_edgebench.harness.plan import Plan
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


def _carry_out(plan: "Plan", repo: Repo, *, dry_run: bool, as_json: bool) -> int:
    from ecg_edgebench.cli import study_tables
    from ecg_edgebench.containers import engine
    from ecg_edgebench.results.launch import Launch
    from ecg_edgebench.studies import forecast, preflight
    from ecg_edgebench.studies.study import Study

    client = engine.connect()
    plan, room = preflight.fitted(plan, client, dry=dry_run)
    study = Study(plan, room, client)
    try:
        if not dry_run:
            study.carry_out()
    except KeyboardInterrupt:
        progress(f"The runs were stopped. What was graded is kept in {plan.logs}. The same command goes on.")
        raise
    runs, standings = [run.state() for run in study.runs], study.standings()
    if runs and not as_json:
        study_tables.show_runs(plan, runs)
    ranked = _ranked(plan, runs, repo) if plan.rehearsal else None
    launch = Launch(
        logs=str(plan.logs),
        runs=_with_finals(runs, ranked) if ranked else runs,
        study=forecast.progress(standings),
        seconds_left=forecast.seconds_left(standings, room),
    )
    if as_json:
        print_json(launch)
    elif ranked:
        show_leaderboard(ranked)
    elif not (plan.rehearsal and runs):
        if under_way := [run for each in standings for run in each.under_way]:
            study_tables.show_under_way(plan, under_way)
        study_tables.show_study(launch)
        if any(each.counted for each in standings):
            counting = " --count internet_on" if plan.internet else ""
            logs = shlex.quote(str(plan.logs))
            say(f"To rank the runs: ecg-edgebench leaderboard {logs}{counting} --out board")
    return 0 if dry_run or all(each.is_done for each in standings) else FINDING


@click.command()
@click.argument("tasks", nargs=-1, metavar="[TASK]...", shell_complete=complete_task)
@click.option("--study", "study_path", type=PATH, metavar="FILE", help="Tasks, models and settings, in YAML.")
@click.option("--agent", metavar="NAME", help="One of SForge's, such as codex or claude-code.")
@click.option("--model", metavar="NAME", help="As the provider's API names it.")
@click.option("--effort", type=click.Choice(["low", "medium", "high", "max"], case_sensitive=False))
@click.option(
    "--repeats", type=click.IntRange(1, 64), help="Counted runs that the log folder is to hold. Default: 1."
)
@click.option(
    "--budget", type=click.FloatRange(0, min_open=True), metavar="DOLLARS", help="At which each run ends."
)
@click.option(
    "--timeout", type=click.IntRange(1, 30 * 86400), metavar="SECONDS", help="Default: the official 12 hours."
)
@click.option(
    "--cpus", type=click.IntRange(1, 1024), help="For each agent and judge. Default: the official 4."
)
@click.option("--jobs", type=click.IntRange(1, 1024), help="Runs at once, at most. Default: as many as fit.")
@click.option("--dry-run", is_flag=True, help="Start nothing. Say what is done, under way and left.")
@click.option("--backend", type=click.Choice(["docker", "k8s"], case_sensitive=False), default="docker")
@click.option("--judge-host", metavar="ADDRESS", help="For k8s: this machine's address, as pods reach it.")
@click.option("--enable-internet", is_flag=True, help="Leave a real agent its network. No board counts that.")
@click.option("--rehearse", is_flag=True, help="A few minutes with a scripted model. It needs no key.")
@click.option(
    "--rehearse-step",
    "steps",
    multiple=True,
    metavar="COMMAND",
    help="For the scripted model to run before it submits, in place of score.py. It may be repeated.",
)
@click.option(
    "--agent-program",
    type=click.Path(path_type=Path, exists=True, resolve_path=True),
    help="The agent's executable, or a folder of them, to install in place of npm's.",
)
@click.option("--delivery", type=FOLDER, default=".", help="The folder with sforge/. Default: here.")
@click.option("--logs", type=FOLDER, help="SForge's log folder. Default: logs, or rehearsals.")
@json_option
@task_repo_option
def run(
    tasks: tuple[str, ...],
    study_path: Path | None,
    agent: str | None,
    model: str | None,
    effort: str | None,
    repeats: int | None,
    budget: float | None,
    timeout: int | None,
    cpus: int | None,
    jobs: int | None,
    dry_run: bool,
    backend: str,
    judge_host: str | None,
    enable_internet: bool,
    rehearse: bool,
    steps: tuple[str, ...],
    agent_program: Path | None,
    delivery: Path,
    logs: Path | None,
    as_json: bool,
    task_repo: Path | None,
) -> int:
    """Let agents work on the tasks through SForge, until the log folder holds the runs that are wanted.

    A run of 12 hours can cost hundreds of dollars. The key comes from SFORGE_AGENT_API_KEY, or the variable
    that the study names, and no agent gets it. After Ctrl-C or a restart, the same command starts only what
    is missing. Exit 1 means that runs are still missing, and 2 that none was started.

    \b
    Examples:
      ecg-edgebench run mitbih --agent codex --rehearse
      ecg-edgebench run --agent claude-code --model MODEL --repeats 3 --budget 500
      ecg-edgebench run --study study.yaml --dry-run
    """
    from ecg_edgebench import releases
    from ecg_edgebench.delivery import generated
    from ecg_edgebench.task import bundles
    from ecg_edgebench.task.loading import find_task, load_tasks
    from ecg_edgebench.task.roles import OFFICIAL

    if study_path is None and agent is None:
        raise click.UsageError("Give --agent, or --study.")
    if study_path is None and model is None and not rehearse:
        raise click.UsageError("Give --model, or --rehearse to try without one.")
    if judge_host and backend != "k8s":
        raise click.BadParameter("it goes only with --backend k8s.", param_hint="--judge-host")
    if steps and not rehearse:
        raise click.BadParameter("it goes only with --rehearse.", param_hint="--rehearse-step")
    if budget and not math.isfinite(budget):
        raise click.BadParameter("write a number of dollars.", param_hint="--budget")
    releases.locate()  # only now is SForge known to be there
    from ecg_edgebench.harness import agent_program as programs
    from ecg_edgebench.harness import agents
    from ecg_edgebench.harness.plan import Plan
    from ecg_edgebench.studies import preflight, study_file

    preflight.require_release()
    if study_path:
        study = study_file.read(study_path)
    else:
        only = study_file.ModelKeys(agent=str(agent), model=SCRIPTED if model is None else model)
        study = study_file.StudyFile(format=1, models=[only])
    models = study_file.chosen_models(study, agent, model, effort, rehearsal=rehearse)
    repo, cohorts = Repo.find(task_repo, delivery), generated.delivered_cohorts(delivery)
    named = [find_task(repo, name) for name in tasks or study.tasks or ()]
    chosen, platform = (
        {task.id: task for task in named or load_tasks(repo)},
        generated.delivered_platform(delivery),
    )
    plan = Plan(
        packages=[
            bundles.package(task, cohorts.get(task.id, OFFICIAL), platform) for task in chosen.values()
        ],
        models=models,
        delivery=delivery.resolve(),
        logs=(logs or Path("rehearsals" if rehearse else "logs")).resolve(),
        repeats=repeats or study.repeats or 1,
        timeout=timeout or (None if rehearse else study.timeout),
        cpus=cpus or study.cpus,
        memory=preflight.agents_memory(),
        budget=budget or study.budget,
        jobs=jobs,
        backend=backend,
        judge_host=judge_host,
        internet=enable_internet and not rehearse,
        rehearsal=rehearse,
        rehearsal_steps=steps,
        afresh=rehearse and not (repeats or study.repeats),  # an earlier rehearsal proves nothing about today
        programs=programs.by_name(agent_program, {agents.program(each.agent) for each in models}),
        command=shlex.join(["ecg-edgebench", *sys.argv[1:]]),
    )
    return _carry_out(plan, repo, dry_run=dry_run, as_json=as_json)


COMMANDS = [run]
