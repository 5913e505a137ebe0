"""A leaderboard's learning curves: each model's mean, the band of its runs, and the lines to beat."""

import textwrap
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from markupsafe import Markup
from matplotlib.axes import Axes

from ecg_edgebench.report.charts import BLUE, GREY, INK, ORANGE, as_file, as_inline, new_axes
from ecg_edgebench.report.tables import one_line
from ecg_edgebench.results.board import POINTS, Leaderboard, Named, TaskBoard

KINDS = ("final", "feedback")
_PALETTE = (BLUE, ORANGE, "#00795b", "#a8538a", "#8a6d00", "#3a9bd0", INK)
MAX_MODELS = 3 * len(_PALETTE)  # the best so many are drawn, each with a look of its own
_Moment = tuple[float, float | None, Sequence[float] | None]  # hours, the mean, and the runs' range


@dataclass(frozen=True)
class Chart:
    title: str
    curves: list[tuple[Named, list[_Moment]]]
    levels: dict[str, float]
    shown: list[float]  # what its axis must reach
    least_gain: float


def colour(number: int) -> str:
    return _PALETTE[number % len(_PALETTE)]


def marker(number: int) -> str:
    return "osD^vP*"[(number + number // len(_PALETTE)) % len(_PALETTE)]


def stroke(number: int) -> str:
    """As CSS and Matplotlib both name it. It changes once the colours are used up."""
    return ("solid", "dashed", "dotted")[number // len(_PALETTE) % 3]


def _reach(curves: list[tuple[Named, list[_Moment]]], levels: dict[str, float]) -> list[float]:
    scores = (score for _, curve in curves for _, mean, band in curve for score in (mean, *(band or ())))
    return [*levels.values(), *(score for score in scores if score is not None)]


def of_task(board: TaskBoard) -> dict[str, Chart]:
    """By kind. Both get one axis, so that the gap between feedback and final shows."""
    drawn = board.models[:MAX_MODELS]
    curves: dict[str, list[tuple[Named, list[_Moment]]]] = {
        "final": [(m, [(p.hours, p.final, p.final_range) for p in m.curve]) for m in drawn],
        "feedback": [(m, [(p.hours, p.feedback, p.feedback_range) for p in m.curve]) for m in drawn],
    }
    known = {
        "final": {"starter": board.starter, "reference": board.reference},
        "feedback": {name: anchor.feedback for name, anchor in board.anchors.items()},
    }
    levels = {kind: {name: s for name, s in known[kind].items() if s is not None} for kind in KINDS}
    shown = [score for kind in KINDS for score in _reach(curves[kind], levels[kind])]
    return {k: Chart(f"{k} score", curves[k], levels[k], shown, board.scale.least_gain) for k in KINDS}


def of_overall(ranked: Leaderboard) -> Chart:
    curves: list[tuple[Named, list[_Moment]]] = [
        (row, [(p.hours, p.points, p.points_range) for p in row.curve])
        for row in ranked.overall[:MAX_MODELS]
        if row.curve
    ]
    levels = {"starting point": 0.0, "reference": 100.0}
    return Chart("overall points", curves, levels, _reach(curves, levels), POINTS.least_gain)


def draw_levels(axes: Axes, levels: dict[str, float]) -> None:
    for name, score in levels.items():
        axes.axhline(score, color=GREY, linestyle=(0, (4, 3)), linewidth=0.9, zorder=1)
        place = {"xycoords": ("axes fraction", "data"), "xytext": (3, 0), "textcoords": "offset points"}
        axes.annotate(name.replace(" ", "\n"), (1, score), **place, va="center", color=GREY, fontsize=8)  # type: ignore[arg-type]


def _draw(axes: Axes, chart: Chart) -> None:
    latest = max((moment[0] for _, curve in chart.curves for moment in curve), default=2)
    unit, per_hour = ("hours", 1) if latest >= 2 else ("minutes", 60)
    for number, (_, curve) in enumerate(chart.curves):
        in_order = sorted(curve, key=lambda moment: moment[0])
        hours, means = np.array([moment[:2] for moment in in_order], float).reshape(-1, 2).T
        low, high = np.array([moment[2] or (None, None) for moment in in_order], float).reshape(-1, 2).T
        times = per_hour * hours
        axes.plot(times, means, color=colour(number), linestyle=stroke(number), marker=marker(number))
        axes.fill_between(times, low, high, color=colour(number), alpha=0.12, linewidth=0)
        axes.vlines(times, low, high, color=colour(number), alpha=0.4, linewidth=0.8)
    draw_levels(axes, chart.levels)
    bottom, top = min(chart.shown), max(chart.shown)
    margin = 0.06 * (top - bottom) or chart.least_gain
    axes.set(xlabel=f"{unit} into the run", ylabel=chart.title, ylim=(bottom - margin, top + margin))
    axes.grid(axis="y")


def inline(chart: Chart) -> Markup:
    with new_axes(3) as axes:
        _draw(axes, chart)
        return as_inline(axes)


def with_legend(models: Sequence[Named], draw: Callable[[Axes], None]) -> str:
    """An SVG file. `draw` plots one line for each model first."""
    names = [textwrap.fill(one_line(row.label), 60, max_lines=3) for row in models]
    with new_axes(3 + 0.2 * sum(1 + name.count("\n") for name in names)) as axes:
        draw(axes)
        if names:
            axes.figure.legend(axes.lines[: len(names)], names, loc="outside lower center", frameon=False)
        return as_file(axes)


def standalone(chart: Chart) -> str:
    return with_legend([row for row, _ in chart.curves], lambda axes: _draw(axes, chart))
