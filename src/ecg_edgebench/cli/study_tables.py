"""What `run` prints when it ends, and what `run --dry-run` prints."""

from ecg_edgebench.analysis.runs import AgentRun, request_log
from ecg_edgebench.cli.options import print_table, say
from ecg_edgebench.gateway.faults import Failure
from ecg_edgebench.harness.plan import Plan
from ecg_edgebench.results.launch import Launch, LaunchedRun
from ecg_edgebench.studies import forecast, run_state
from ecg_edgebench.studies.display import clock, money


def _cells(plan: Plan, run: LaunchedRun) -> list[object]:
    scale = next(package.task.scale for package in plan.packages if package.task.id == run.task)
    feedback = "-" if run.feedback is None else scale.show(run.feedback, more=1)
    times = clock(run.seconds), clock(run.lost_seconds or 0)
    return [run.run_id, run.task, *times, run.submissions, feedback, money(run.dollars)]


_HEADER = ["run", "task", "time", "lost", "graded", "best feedback", "cost"]


def show_runs(plan: Plan, runs: list[LaunchedRun]) -> None:
    rows = [[*_cells(plan, run), "yes" if run.counted else "NO"] for run in runs]
    print_table([*_HEADER, "counts"], rows)
    for run in runs:
        if run.problem:
            say(f"{run.run_id}, {run.task}: {run.problem}")


def show_under_way(plan: Plan, runs: list[AgentRun]) -> None:
    print_table(_HEADER, [_cells(plan, run_state.state(run)) for run in runs])
    for run in runs:
        attempts = [each for each in request_log.read(run.folder) or [] if not each.refused]
        if attempts and (fault := attempts[-1].fault):
            say(f"{run.id} is held, as {Failure(fault, attempts[-1].message or '')}.")


def show_study(launch: Launch) -> None:
    rows = [
        [
            *(each.task, each.agent, " ".join(filter(None, (each.model, each.effort)))),
            *(each.done, each.under_way, each.left, each.lost),
            *(money(each.dollars), money(each.dollars_left)),
        ]
        for each in launch.study
    ]
    print_table(["task", "agent", "model", "done", "under way", "left", "lost", "spent", "to spend"], rows)
    if not any(each.left or each.under_way for each in launch.study):
        return
    time = f"The rest will take about {(launch.seconds_left or 0) / 3600:.1f} hours"
    if (dollars := forecast.total(each.dollars_left for each in launch.study)) is not None:
        say(f"{time}, and cost about {money(dollars)}.")
    else:
        say(
            f"{time}. Its cost is not known until each model has a price and has worked, or there is a "
            "budget. By EdgeBench's README, 12 hours of a frontier model cost hundreds to over a thousand "
            "dollars."
        )
