"""A leaderboard's tables. One list of columns feeds the page, the terminal, Markdown, LaTeX and CSV."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from ecg_edgebench.report import captions, figures
from ecg_edgebench.results import Scale
from ecg_edgebench.results.board import POINTS, Leaderboard, ModelRow, Named, OverallRow, TaskBoard

Values = Mapping[str, Any]  # a row's, by the keys of columns


@dataclass(frozen=True)
class Column:
    key: str  # of its value in a row, and its name in a CSV file
    title: str | None = None  # None for a column that only CSV files have
    show: Callable[[Any, Values], str] = lambda value, _: str(value)
    minor: bool = False  # a narrow screen does without it, and a narrow paper sets it apart


@dataclass(frozen=True)
class Row:
    name: Named | str  # a model, or one of the task's own solutions
    values: Values

    @property
    def rank(self) -> int | None:
        return self.values.get("rank")

    @property
    def flags(self) -> Sequence[str]:
        return list(self.values.get("flags", ()))


@dataclass(frozen=True)
class Table:
    label: str
    caption: str
    columns: list[Column]  # those after the rank and the name
    rows: list[Row]
    left_out: str = ""  # which belongs to the caption
    notes: list[str] = field(default_factory=list)

    @cached_property
    def has_ranks(self) -> bool:
        return any(row.rank for row in self.rows)

    @cached_property
    def shown(self) -> list[Column]:
        """Without the columns that no row fills."""
        return [c for c in self.columns if c.title and any(self.cell(row, c) for row in self.rows)]

    def cell(self, row: Row, column: Column) -> str:
        return column.show(row.values[column.key], row.values) if column.key in row.values else ""

    def as_text(self) -> list[list[str]]:
        """The header, then each row."""
        lines = [["Rank", "Agent", "Model", "Effort", *(str(column.title) for column in self.shown), "Flags"]]
        for row in self.rows:
            names = ["", row.name, ""] if isinstance(row.name, str) else [each or "" for each in row.name.key]
            cells = (self.cell(row, column) for column in self.shown)
            lines.append([str(row.rank or ""), *names, *cells, ", ".join(row.flags)])
        columns = [column for column in zip(*lines, strict=True) if any(column[1:])]
        return [list(map(one_line, line)) for line in zip(*columns, strict=True)]


def one_line(text: str) -> str:
    return "".join(c if c.isprintable() else " " for c in text)


def _score(key: str, title: str, scale: Scale, *, minor: bool = False) -> Column:
    return Column(key, title, lambda value, _: "" if value is None else scale.show(value), minor)


def _interval(scale: Scale) -> Column:
    return Column("interval", "95% interval", lambda edges, _: scale.show_interval(edges) if edges else "")


def _runs(counted: int | None, row: Values) -> str:
    return f"{counted} of {counted + row['left_out']}" if counted and row["left_out"] else str(counted or "")


_RUNS = Column("runs", "Runs", _runs)
_DOLLARS = Column("dollars", "Dollars", lambda cost, row: figures.dollars(cost, metered=row["metered"]))
_LOST = Column("lost_seconds", "Lost", lambda lost, _: figures.duration(lost) if lost else "", minor=True)


def _sheet_only(*keys: str) -> list[Column]:
    return [Column(key) for key in keys]


def _keys(rows: Sequence[Row], prefix: str) -> list[str]:
    return list(dict.fromkeys(key for row in rows for key in row.values if key.startswith(prefix)))


def _prefixed(prefix: str, scores: Mapping[str, float | None]) -> dict[str, float | None]:
    return {f"{prefix}_{name}": score for name, score in scores.items()}


def _curve(row: ModelRow | OverallRow, kind: str) -> dict[str, float | None]:
    return _prefixed(kind, {f"{point.hours:g}h": getattr(point, kind) for point in row.curve})


def overall(ranked: Leaderboard) -> Table:
    boards = [ranked.tasks[task] for task in ranked.overall_tasks]
    left_out = Counter(run.key for board in boards for run in board.runs if not run.counted)
    shared = {"ranked_by": ranked.overall_ranked_by, "incomplete": ranked.incomplete}
    rows = [
        Row(
            m,
            dict(m)
            | shared
            | {"left_out": left_out[m.key]}
            | _prefixed("points", m.tasks)
            | _curve(m, "points"),
        )
        for m in ranked.overall
    ]
    by_task = [_score(f"points_{task}", task, POINTS, minor=True) for task in ranked.overall_tasks]
    for name, points in (("reference", 100), ("starting point", 0)):
        rows.append(Row(name, dict.fromkeys(["points", *(column.key for column in by_task)], points)))
    hours = [key for key in _keys(rows, "points_") if key not in {column.key for column in by_task}]
    columns = [
        *(_score("points", "Points", POINTS), _interval(POINTS), _RUNS, _DOLLARS, *by_task),
        *_sheet_only("left_out", "metered", "flags", *shared, *hours),
    ]
    notes = captions.neighbours(ranked.overall, ranked.overall_differences, POINTS, ranked.overall_ranked_by)
    caption, missing = captions.of_overall(ranked), captions.left_out(ranked.tasks.values())
    return Table("overall", caption, columns, rows, missing, notes)


def _rows(board: TaskBoard) -> list[Row]:
    left_out = Counter(run.key for run in board.runs if not run.counted)
    shared = board.model_dump(include={"starter", "reference", "ranked_by", "incomplete"})
    rows = []
    for model in board.models:
        curves = _curve(model, "final") | _curve(model, "feedback")
        own = dict(model) | _prefixed("group", model.groups) | {"left_out": left_out[model.key]}
        rows.append(Row(model, own | shared | curves))
    return rows + [
        Row(name, dict(own) | _prefixed("group", own.groups)) for name, own in board.anchors.items()
    ]


def scores(label: str, board: TaskBoard) -> Table:
    scale, rows = board.scale, _rows(board)
    columns = [
        *(
            _RUNS,
            _score("final", "Final", scale),
            _score("deviation", "SD", scale, minor=True),
            _interval(scale),
        ),
        *(_score("feedback", "Feedback", scale, minor=True), _DOLLARS, _LOST),
        *_sheet_only("left_out", "metered", "flags", *_keys(rows, "final_"), *_keys(rows, "feedback_")),
        *_sheet_only("starter", "reference", "ranked_by", "incomplete", *_keys(rows, "group_")),
    ]
    notes = captions.neighbours(board.models, board.differences, scale, board.ranked_by)
    return Table(label, captions.of_task(board), columns, rows, captions.left_out([board]), notes)


def groups(label: str, board: TaskBoard) -> Table | None:
    rows = [Row(row.name, {**row.values, "rank": None}) for row in _rows(board)]
    if not (keys := _keys(rows, "group_")):
        return None
    columns = [*(_score(key, key.removeprefix("group_"), board.scale) for key in keys), _RUNS, _DOLLARS]
    caption = f"{board.name}: mean final scores in each group. {captions.conditions(board)}".strip()
    return Table(f"{label}-groups", caption, columns, rows)


def tables_of(ranked: Leaderboard) -> Iterator[Table]:
    if ranked.overall:
        yield overall(ranked)
    for label, board in ranked.tasks.items():
        yield scores(label, board)
        yield from filter(None, [groups(label, board)])
