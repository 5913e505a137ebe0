"""Each model's score against what one of its runs cost."""

from dataclasses import dataclass

from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, NullFormatter

from ecg_edgebench.report import curves
from ecg_edgebench.report.charts import as_inline, new_axes
from ecg_edgebench.results.board import Leaderboard, ModelRow, OverallRow, TaskBoard

WIDE = 30  # from the cheapest to the dearest, beyond which the axis is logarithmic


@dataclass(frozen=True)
class Dot:
    row: ModelRow | OverallRow
    number: int  # its place on the board, which gives its colour in every figure
    dollars: float
    score: float


@dataclass(frozen=True)
class CostChart:
    title: str
    dots: list[Dot]
    levels: dict[str, float]


def _chart(
    title: str, scores: list[tuple[ModelRow | OverallRow, float]], levels: dict[str, float]
) -> CostChart | None:
    drawn = enumerate(scores[: curves.MAX_MODELS])
    dots = [Dot(row, number, row.dollars, score) for number, (row, score) in drawn if row.dollars is not None]
    return CostChart(title, dots, levels) if dots else None


def of_task(board: TaskBoard) -> CostChart | None:
    """None if no model's cost is known."""
    levels = curves.of_task(board)["final"].levels
    return _chart("final score", [(row, row.final) for row in board.models], levels)


def of_overall(ranked: Leaderboard) -> CostChart | None:
    levels = curves.of_overall(ranked).levels
    return _chart("overall points", [(r, r.points) for r in ranked.overall if r.points is not None], levels)


def _draw(axes: Axes, chart: CostChart) -> None:
    for dot in chart.dots:
        colour = curves.colour(dot.number)
        filling = colour if dot.row.metered else "white"
        axes.plot(dot.dollars, dot.score, curves.marker(dot.number), color=colour, mfc=filling, markersize=7)
        low, high = dot.row.interval or (dot.score, dot.score)
        axes.vlines(dot.dollars, low, high, color=colour, alpha=0.5, zorder=1)
    curves.draw_levels(axes, chart.levels)
    cheapest, dearest = (end(dot.dollars for dot in chart.dots) for end in (min, max))
    if cheapest > 0 and dearest > WIDE * cheapest:
        axes.set_xscale("log")
        axes.xaxis.set(major_locator=LogLocator(), minor_formatter=NullFormatter())
        axes.xaxis.set_major_formatter("{x:g}")
    else:
        axes.set_xlim(0, 1.1 * dearest or 1)
    bounded = "" if all(dot.row.metered for dot in chart.dots) else " (hollow: at least)"
    axes.set(xlabel=f"dollars for one run{bounded}", ylabel=chart.title)
    axes.grid(axis="y")


def inline(chart: CostChart) -> Markup:
    with new_axes(3) as axes:
        _draw(axes, chart)
        return as_inline(axes)


def standalone(chart: CostChart) -> str:
    return curves.with_legend([dot.row for dot in chart.dots], lambda axes: _draw(axes, chart))
