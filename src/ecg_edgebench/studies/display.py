"""A line for each run whenever it has news, so that a log file stays readable."""

from ecg_edgebench.errors import progress
from ecg_edgebench.gateway.faults import Failure
from ecg_edgebench.results.launch import LaunchedRun
from ecg_edgebench.task.model import Task


def clock(seconds: float) -> str:
    minutes, second = divmod(int(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{second:02}"


def money(dollars: float | None) -> str:
    return "-" if dollars is None else f"${dollars:,.2f}"


def _show(task: Task, run: LaunchedRun, state: str, *trouble: str) -> None:
    news = [state]
    if run.feedback is not None:
        news.append(f"best feedback {task.scale.show(run.feedback, more=1)}")
    if run.submissions:
        news.append(f"{run.submissions} graded")
    if run.dollars:
        news.append(money(run.dollars))
    elif run.usage and run.dollars is None and run.usage.output_tokens:
        news.append(f"{run.usage.output_tokens:,} tokens written, at no known price")
    if run.lost_seconds:
        news.append(f"{clock(run.lost_seconds)} lost to the provider")
    line = f"  {run.run_id} {run.task}  {clock(run.seconds)}  {', '.join([*news, *trouble])}"
    progress("".join(filter(str.isprintable, line)))


def show_news(task: Task, run: LaunchedRun, failure: Failure | None, restarts: int, refusals: int) -> None:
    trouble = []
    if restarts:
        trouble.append(f"its program ended {restarts} times and was resumed")
    if refusals:
        trouble.append(f"the gateway refused {refusals} of its requests")
    if failure:
        _show(task, run, "HELD", *trouble, f"as {failure}")
    else:
        _show(task, run, "working" if run.started else "starting", *trouble)


def show_end(task: Task, run: LaunchedRun) -> None:
    if run.counted:
        _show(task, run, "ended and counts")
    else:
        cause = (run.problem or "").partition("\n")[0]
        _show(task, run, "ended and DOES NOT COUNT" if run.started else "DID NOT START", f"because: {cause}")
