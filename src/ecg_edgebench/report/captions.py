"""What a leaderboard says in words, the same on its page, in its tables and in the terminal."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Sequence

from ecg_edgebench.results import Scale
from ecg_edgebench.results.board import Difference, Leaderboard, Named, RankedBy, TaskBoard

INCOMPLETE = "This board is incomplete: a launch failed, or something could not be judged."
_METHODS = {
    "runs_and_patients": (
        "Intervals allow for the spread between runs and for the sample of patients, and ranks also for the "
        "number of models."
    ),
    "patients": (
        "Intervals and ranks rest on the patients alone, and leave out the spread between runs. To measure "
        "that, a task needs more than one run of a model."
    ),
}


def method(ranked_by: RankedBy) -> str:
    return f"{_METHODS[ranked_by]} A rank is 1, plus the number of models that are clearly better."


def of_task(board: TaskBoard) -> str:
    unit = f" ({board.scale.unit})" if board.scale.unit else ""
    better = "Higher" if board.scale.sign > 0 else "Lower"
    sentences = (
        f"{board.name}, version {board.task_version}, cohort {board.cohort}: mean scores of the runs{unit}.",
        f"{better} is better. SD is that of the runs' final scores.",
        method(board.ranked_by),
        board.note,
        board.incomplete and INCOMPLETE,
    )
    return " ".join(sentence for sentence in sentences if sentence)


def of_overall(ranked: Leaderboard) -> str:
    outside = [name for name in ranked.tasks if name not in ranked.overall_tasks]
    sentences = (
        "Overall points: the mean over the tasks, where the better of the starter and the trivial answer has "
        "0 and the reference 100.",
        method(ranked.overall_ranked_by),
        any(row.rank is None for row in ranked.overall)
        and "A model without a counted run of every task has no overall rank.",
        outside and f"Not in it, for want of a reference that beats both: {', '.join(outside)}.",
        ranked.incomplete and INCOMPLETE,
    )
    return " ".join(sentence for sentence in sentences if isinstance(sentence, str))


def left_out(boards: Iterable[TaskBoard]) -> str:
    """Every run that is not counted, with its reason."""
    by_reason = defaultdict[str | None, dict[str, None]](dict)
    for run in (run for board in boards for run in board.runs if not run.counted):
        by_reason[run.left_out][f"{run.run_id} of {run.model}"] = None
    listed = "; ".join(f"{', '.join(runs)} ({reason})" for reason, runs in by_reason.items())
    return f"Runs not counted: {listed}." if listed else ""


def outlook(pair: Difference) -> str:
    if pair.more_runs == 0:
        return "They are apart."
    if not pair.cohort_can_separate:
        return "The cohort cannot separate them, however many runs there are."
    if pair.more_runs is None:
        return "Over 100 more runs of each would be needed to separate them."
    runs = "One more run" if pair.more_runs == 1 else f"About {pair.more_runs} more runs"
    return f"{runs} of each would be likely to separate them."


def neighbours(rows: Sequence[Named], differences: Sequence[Difference], scale: Scale) -> list[str]:
    """A sentence on each model and the next."""
    adjacent = {(one.key, other.key) for one, other in itertools.pairwise(rows)}
    return [
        f"{pair.better.label} leads {pair.worse.label} by {scale.show(pair.gain)} "
        f"({scale.show_interval(pair.interval)}). {outlook(pair)}"
        for pair in differences
        if (pair.better.key, pair.worse.key) in adjacent
    ]
