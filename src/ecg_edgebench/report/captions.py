"""What a leaderboard says in words, the same on its page, in its tables and in the terminal."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Sequence

from ecg_edgebench.results import Scale
from ecg_edgebench.results.board import (
    Difference,
    Leaderboard,
    ModelRow,
    Named,
    OverallRow,
    RankedBy,
    TaskBoard,
)

MAX_NAMED = 3  # runs or models in a caption, beyond which it counts them
INCOMPLETE = (
    "This board is incomplete: a run was lost or is under way and no later run of its model counts, or "
    "something could not be judged."
)
_METHODS = {
    "runs_and_patients": (
        "Intervals allow for the spread between runs and for the sample of patients, and ranks also for the "
        "number of models. A rank is 1, plus the number of models that are clearly better."
    ),
    "patients": (
        "Intervals rest on the patients alone, and leave out the spread between runs. Until a task has more "
        "than one run of a model, no model is known to be better than another."
    ),
}


def method(ranked_by: RankedBy) -> str:
    return _METHODS[ranked_by]


def _joined(*sentences: object) -> str:
    return " ".join(sentence for sentence in sentences if sentence and isinstance(sentence, str))


def _settings(board: TaskBoard, *, with_version: bool = True) -> str:
    phrases = board.settings.phrases() if board.settings else []
    told = ", ".join(each for each in phrases if with_version or not each.startswith("task version"))
    return told and f"{told} ({'' if board.official else 'not '}EdgeBench's official settings)"


def _counted_anyway(boards: Iterable[TaskBoard]) -> str:
    flags = sorted({flag for board in boards for flag in board.counting})
    return f"At the maintainer's wish, runs count even with: {', '.join(flags)}." if flags else ""


def conditions(board: TaskBoard) -> str:
    return _joined(board.settings and f"Runs had {_settings(board)}.", _counted_anyway([board]))


def _cost(rows: Sequence[ModelRow | OverallRow]) -> str:
    bounded = any(row.dollars is not None and not row.metered for row in rows)
    bound = ", and \N{GREATER-THAN OR EQUAL TO} marks a bound from the agents' own logs" if bounded else ""
    return f"Dollars are those of one run{bound}." if rows else ""


def of_task(board: TaskBoard) -> str:
    unit = f" ({board.scale.unit})" if board.scale.unit else ""
    better = "Higher" if board.scale.sign > 0 else "Lower"
    return _joined(
        f"{board.name}, version {board.task_version}, cohort {board.cohort}: mean scores of the runs{unit}.",
        f"{better} is better. SD is that of the runs' final scores.",
        _cost(board.models),
        any(row.lost_seconds for row in board.models) and "Lost is a run's time lost to its provider.",
        conditions(board),
        method(board.ranked_by) if board.models else "No run counts.",
        board.note,
        board.incomplete and INCOMPLETE,
    )


def of_overall(ranked: Leaderboard) -> str:
    outside = [name for name in ranked.tasks if name not in ranked.overall_tasks]
    first = ranked.tasks[ranked.overall_tasks[0]] if ranked.overall_tasks else None
    return _joined(
        "Overall points: the mean over the tasks, where the best of the starter and the trivial answers has "
        "0 and the reference 100.",
        _cost(ranked.overall),
        first and first.settings and f"Runs had {_settings(first, with_version=False)}.",
        _counted_anyway(ranked.tasks.values()),
        method(ranked.overall_ranked_by),
        any(row.rank is None for row in ranked.overall)
        and "A model without a counted run of every task has no overall rank.",
        outside
        and "Not in it, for want of counted runs with these settings or of a reference above 0: "
        + f"{', '.join(outside)}.",
        ranked.incomplete and INCOMPLETE,
    )


def left_out(boards: Iterable[TaskBoard]) -> str:
    """The runs that are not counted, summed up by cause."""
    runs, by_cause = [run for board in boards for run in board.runs], defaultdict(list)
    for run in (run for run in runs if not run.counted):
        by_cause[run.left_out].append(f"{run.run_id} of {run.model}")
    sums = [
        f"{len(own)} ({cause}){': ' + ', '.join(dict.fromkeys(own)) if len(own) <= MAX_NAMED else ''}"
        for cause, own in sorted(by_cause.items(), key=lambda item: -len(item[1]))
    ]
    absent = sorted({run.label for run in runs} - {run.label for run in runs if run.counted})
    who = ", ".join(absent) if len(absent) <= MAX_NAMED else f"{len(absent)} models"
    return _joined(sums and f"Runs not counted: {'; '.join(sums)}.", absent and f"No run counts of {who}.")


def agents(boards: Iterable[TaskBoard]) -> str:
    """Each agent's program in the counted runs, with its versions."""
    counted = (run for board in boards for run in board.runs if run.counted)
    return ", ".join(sorted({f"{run.agent} {run.agent_version or '(version unknown)'}" for run in counted}))


def commands(boards: Iterable[TaskBoard]) -> list[str]:
    """Those that started the counted runs."""
    return sorted(
        {run.started_by for board in boards for run in board.runs if run.counted and run.started_by}
    )


def outlook(pair: Difference) -> str:
    if pair.more_runs == 0:
        return "They are apart."
    if not pair.cohort_can_separate:
        return "The cohort cannot separate them, however many runs there are."
    if pair.more_runs is None:
        return "Over 100 more runs of each would be needed to separate them."
    runs = "One more run" if pair.more_runs == 1 else f"About {pair.more_runs} more runs"
    return f"{runs} of each would be likely to separate them."


def neighbours(
    rows: Sequence[Named], differences: Sequence[Difference], scale: Scale, ranked_by: RankedBy
) -> list[str]:
    """A sentence on each model and the next, once the spread between runs is known."""
    adjacent = {(one.key, other.key) for one, other in itertools.pairwise(rows)}
    return [
        f"{pair.better.label} leads {pair.worse.label} by {scale.show(pair.gain)} "
        f"({scale.show_interval(pair.interval)}). {outlook(pair)}"
        for pair in differences
        if (pair.better.key, pair.worse.key) in adjacent and ranked_by == "runs_and_patients"
    ]
