"""A leaderboard as CSV, Markdown and LaTeX. Names come from runs, so they stay text in each."""

import csv
import io
import re

from ecg_edgebench.results.board import Leaderboard, ModelRow, TaskBoard

_HEADER = ("Rank", "Agent", "Model", "Runs", "Final", "SD", "95% interval", "Feedback", "Flags")
_TEXT_COLUMNS = (1, 2, 8)
_LATEX = {
    **{special: f"\\{special}" for special in "&%$#_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
}


def one_line(text: str) -> str:
    return "".join(c if c.isprintable() else " " for c in text)


def _cells(board: TaskBoard, row: ModelRow) -> list[str]:
    def number(value: float | None) -> str:
        return "" if value is None else board.scale.show(value)

    interval = " to ".join(map(number, row.interval))
    figures = [number(row.final), number(row.deviation), interval, number(row.feedback)]
    return [str(row.rank), row.agent, row.model, str(row.runs), *figures, ", ".join(row.flags)]


def rows_of(board: TaskBoard) -> list[list[str]]:
    """The header, then each model."""
    return [list(_HEADER), *([one_line(cell) for cell in _cells(board, row)] for row in board.models)]


def caption(board: TaskBoard) -> str:
    unit = f" ({board.scale.unit})" if board.scale.unit else ""
    better = "Higher" if board.scale.sign > 0 else "Lower"
    return one_line(
        f"{board.name}, version {board.task_version}: mean scores of the runs{unit}. "
        f"{better} is better. SD is that of the runs' final scores, and the interval resamples patients. "
        f"Models that the paired interval cannot tell apart share a rank. {board.note or ''}".strip()
    )


def _in_spreadsheet(text: str) -> str:
    text = one_line(text)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text  # or it would be a formula


def as_csv(leaderboard: Leaderboard) -> str:
    hours = [p.hours for board in leaderboard.tasks.values() for p in board.models[0].curve]
    curve = [f"{kind}_{hour:g}h" for kind in ("final", "feedback") for hour in dict.fromkeys(hours)]
    writer = csv.writer(buffer := io.StringIO(), lineterminator="\n")
    figures = ["runs", "final", "deviation", "interval_low", "interval_high", "feedback"]
    writer.writerow(["task", "rank", "agent", "model", *figures, "flags", *curve])
    for task, board in leaderboard.tasks.items():
        for row in board.models:
            names = [task, row.rank, _in_spreadsheet(row.agent), _in_spreadsheet(row.model)]
            scores = [row.runs, row.final, row.deviation, *row.interval, row.feedback]
            points = [*(point.final for point in row.curve), *(point.feedback for point in row.curve)]
            writer.writerow([*names, *scores, _in_spreadsheet(" ".join(row.flags)), *points])
    return buffer.getvalue()


def _in_markdown(text: str) -> str:
    escaped = re.sub(r"([\\`*_\[\]|~$#!]|(?<=\w):(?=//)|(?<=www)\.)", r"\\\1", text)
    return escaped.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def as_markdown(leaderboard: Leaderboard) -> str:
    lines = []
    for board in leaderboard.tasks.values():
        header, *rows = (f"| {' | '.join(map(_in_markdown, row))} |" for row in rows_of(board))
        rule = "|".join(["", *("---" if at in _TEXT_COLUMNS else "---:" for at in range(len(_HEADER))), ""])
        lines += [_in_markdown(caption(board)), "", header, rule, *rows, ""]
    return "\n".join(lines)


def _in_latex(text: str) -> str:
    return "".join(_LATEX.get(c, c) for c in text)


def as_latex(leaderboard: Leaderboard) -> str:
    """Flags go under the table, which would not fit a page with them."""
    lines = [r"% Needs \usepackage{booktabs}."]
    for task, board in leaderboard.tasks.items():
        header, *rows = (" & ".join(map(_in_latex, row[:-1])) + r" \\" for row in rows_of(board))
        columns = "".join("l" if at in _TEXT_COLUMNS else "r" for at in range(len(_HEADER) - 1))
        flagged = " ".join(f"{row[2]}: {row[-1]}." for row in rows_of(board)[1:] if row[-1])
        lines += [r"\begin{table}", r"\centering", rf"\caption{{{_in_latex(caption(board))}}}"]
        lines += [
            rf"\label{{tab:{task}}}",
            rf"\begin{{tabular}}{{{columns}}}",
            r"\toprule",
            header,
            r"\midrule",
        ]
        lines += [*rows, r"\bottomrule", r"\end{tabular}"]
        lines += [rf"\par\smallskip\footnotesize Flags. {_in_latex(flagged)}"] if flagged else []
        lines += [r"\end{table}", ""]
    return "\n".join(lines)
