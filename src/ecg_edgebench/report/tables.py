"""A leaderboard's tables as plain text, for each format to lay out: the overall one, then each task's."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from ecg_edgebench.report import captions
from ecg_edgebench.results import Scale
from ecg_edgebench.results.board import POINTS, Leaderboard, Named, TaskBoard


@dataclass(frozen=True)
class Row:
    name: Named | str  # a model, or one of the task's own solutions
    figures: list[str]
    rank: int | None = None
    flags: Sequence[str] = ()


@dataclass(frozen=True)
class Table:
    label: str
    caption: str
    titles: list[str]  # of the figures
    rows: list[Row]
    left_out: str = ""  # which belongs to the caption
    notes: list[str] = field(default_factory=list)

    @property
    def has_ranks(self) -> bool:
        return any(row.rank for row in self.rows)

    def as_text(self) -> list[list[str]]:
        """The header, then each row. Columns that no row fills are dropped."""
        lines = [["Rank", "Agent", "Model", "Effort", *self.titles, "Flags"]]
        for row in self.rows:
            names = ["", row.name, ""] if isinstance(row.name, str) else [each or "" for each in row.name.key]
            lines.append([str(row.rank or ""), *names, *row.figures, ", ".join(row.flags)])
        columns = [column for column in zip(*lines, strict=True) if any(column[1:])]
        return [list(map(one_line, line)) for line in zip(*columns, strict=True)]


def one_line(text: str) -> str:
    return "".join(c if c.isprintable() else " " for c in text)


def _shown(scale: Scale, *figures: float | Sequence[float] | None) -> list[str]:
    return [
        "" if each is None else scale.show_interval(each) if isinstance(each, Sequence) else scale.show(each)
        for each in figures
    ]


def _overall(ranked: Leaderboard) -> Table:
    tasks = ranked.overall_tasks
    rows = [
        Row(row, _shown(POINTS, row.points, row.interval, *map(row.tasks.get, tasks)), row.rank)
        for row in ranked.overall
    ]
    for name, points in (("reference", 100), ("starting point", 0)):
        rows.append(Row(name, _shown(POINTS, points, None, *[points] * len(tasks))))
    return Table(
        "overall",
        captions.of_overall(ranked),
        ["Points", "95% interval", *tasks],
        rows,
        captions.left_out(ranked.tasks.values()),
        captions.neighbours(ranked.overall, ranked.overall_differences, POINTS),
    )


def _scores(label: str, board: TaskBoard) -> Table:
    scale = board.scale
    rows = [
        Row(m, [str(m.runs), *_shown(scale, m.final, m.deviation, m.interval, m.feedback)], m.rank, m.flags)
        for m in board.models
    ]
    rows += [
        Row(name, _shown(scale, None, own.final, None, own.interval, own.feedback))
        for name, own in board.anchors.items()
    ]
    titles = ["Runs", "Final", "SD", "95% interval", "Feedback"]
    notes = captions.neighbours(board.models, board.differences, scale)
    return Table(label, captions.of_task(board), titles, rows, captions.left_out([board]), notes)


def groups(label: str, board: TaskBoard) -> Table | None:
    scores: list[tuple[Named | str, dict[str, float]]] = [(model, model.groups) for model in board.models]
    scores += [(name, own.groups) for name, own in board.anchors.items()]
    if not (names := list(dict.fromkeys(name for _, own in scores for name in own))):
        return None
    rows = [Row(name, _shown(board.scale, *map(own.get, names))) for name, own in scores]
    return Table(f"{label}-groups", f"{board.name}: mean final scores in each group.", names, rows)


def tables_of(ranked: Leaderboard) -> Iterator[Table]:
    if ranked.overall:
        yield _overall(ranked)
    for label, board in ranked.tasks.items():
        yield _scores(label, board)
        yield from filter(None, [groups(label, board)])
