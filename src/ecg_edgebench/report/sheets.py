"""A leaderboard as CSV files. Names come from runs, so none may be taken for a formula."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from ecg_edgebench.report.tables import Table, one_line, overall, scores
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


def _cells(key: str, value: Any) -> Line:
    return _edges(value) if key == "interval" else {key: " ".join(value) if key == "flags" else value}


def _names(row: Named, prefix: str = "") -> Line:
    return {f"{prefix}{name}": getattr(row, name) for name in Named.model_fields}


def _lines(table: Table) -> Iterator[Line]:
    for row in table.rows:
        if isinstance(row.name, Named):
            line: Line = {"rank": row.rank, "agent": row.name.agent, "model": row.name.model}
            for column in table.columns:
                line |= _cells(column.key, row.values.get(column.key))
            yield line | {"effort": row.name.effort}


def _runs(ranked: Leaderboard) -> Iterator[Line]:
    for task, board in ranked.tasks.items():
        for run in board.runs:
            plain = run.model_dump(
                exclude={"interval", "groups", "classes", "flags", "curve", "usage", "settings"}
            )
            yield {
                "task": task,
                **plain,
                **_edges(run.interval),
                "flags": " ".join(flag.id for flag in run.flags),
                **(run.usage.model_dump() if run.usage else {}),
                "settings": ", ".join(run.settings.phrases()) if run.settings else None,
            }


def _pair(task: str, pair: Difference) -> Line:
    names = _names(pair.better, "better_") | _names(pair.worse, "worse_")
    outlook = pair.model_dump(include={"more_runs", "cohort_can_separate"})
    return {"task": task, **names, "gain": pair.gain, **_edges(pair.interval), **outlook}


def as_csv(ranked: Leaderboard) -> dict[str, str]:
    """By the file's name."""
    pairs = [_pair("overall", pair) for pair in ranked.overall_differences]
    pairs += [_pair(task, pair) for task, board in ranked.tasks.items() for pair in board.differences]
    models = (
        {"task": task, **line} for task, board in ranked.tasks.items() for line in _lines(scores(task, board))
    )
    return {
        "leaderboard.csv": _sheet(models, _FIRST),
        "overall.csv": _sheet(_lines(overall(ranked)), _FIRST[1:]),
        "runs.csv": _sheet(_runs(ranked), ("task", "run_id")),
        "differences.csv": _sheet(pairs, ("task",)),
    }
