"""A leaderboard as CSV files. Names come from runs, so none may be taken for a formula."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence

from ecg_edgebench.report.tables import one_line
from ecg_edgebench.results.board import Difference, Leaderboard, Named

Line = dict[str, object]
_FIRST = ("task", "rank", "agent", "model")


def _cell(value: object) -> object:
    if not isinstance(value, str):
        return value
    text = one_line(value)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def _sheet(lines: Iterable[Line], first: Sequence[str]) -> str:
    """`first` are the columns that it has even without a line."""
    rows = list(lines)
    columns = list(dict.fromkeys([*first, *(name for row in rows for name in row)]))
    writer = csv.writer(buffer := io.StringIO(), lineterminator="\n")
    writer.writerows([columns, *([_cell(row.get(name)) for name in columns] for row in rows)])
    return buffer.getvalue()


def _edges(interval: Sequence[float] | None) -> Line:
    return dict(zip(("interval_low", "interval_high"), interval or (None, None), strict=True))


def _names(row: Named, prefix: str = "") -> Line:
    return {f"{prefix}{name}": getattr(row, name) for name in Named.model_fields}


def _models(ranked: Leaderboard) -> Iterator[Line]:
    for task, board in ranked.tasks.items():
        for row in board.models:
            yield {
                "task": task,
                **row.model_dump(include={"rank", "runs", "final", "deviation"}),
                **_edges(row.interval),
                "feedback": row.feedback,
                "flags": " ".join(row.flags),
                **{f"final_{point.hours:g}h": point.final for point in row.curve},
                **{f"feedback_{point.hours:g}h": point.feedback for point in row.curve},
                **_names(row),
                **board.model_dump(include={"starter", "reference", "ranked_by", "incomplete"}),
                **{f"group_{name}": score for name, score in row.groups.items()},
            }


def _overall(ranked: Leaderboard) -> Iterator[Line]:
    for row in ranked.overall:
        yield {
            **_names(row),
            **row.model_dump(include={"rank", "points"}),
            **_edges(row.interval),
            "ranked_by": ranked.overall_ranked_by,
            "incomplete": ranked.incomplete,
            **{f"points_{task}": row.tasks.get(task) for task in ranked.overall_tasks},
            **{f"points_{point.hours:g}h": point.points for point in row.curve},
        }


def _runs(ranked: Leaderboard) -> Iterator[Line]:
    for task, board in ranked.tasks.items():
        for run in board.runs:
            plain = run.model_dump(exclude={"interval", "groups", "flags", "curve"})
            yield {"task": task, **plain, **_edges(run.interval), "flags": " ".join(f.id for f in run.flags)}


def _pair(task: str, pair: Difference) -> Line:
    names = _names(pair.better, "better_") | _names(pair.worse, "worse_")
    outlook = pair.model_dump(include={"more_runs", "cohort_can_separate"})
    return {"task": task, **names, "gain": pair.gain, **_edges(pair.interval), **outlook}


def as_csv(ranked: Leaderboard) -> dict[str, str]:
    """By the file's name."""
    pairs = [_pair("overall", pair) for pair in ranked.overall_differences]
    pairs += [_pair(task, pair) for task, board in ranked.tasks.items() for pair in board.differences]
    return {
        "leaderboard.csv": _sheet(_models(ranked), _FIRST),
        "overall.csv": _sheet(_overall(ranked), _FIRST[1:]),
        "runs.csv": _sheet(_runs(ranked), ("task", "run_id")),
        "differences.csv": _sheet(pairs, ("task",)),
    }
