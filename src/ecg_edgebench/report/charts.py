"""Line charts as SVG. In a page, names and legends stay in the HTML, where they can wrap."""

import contextlib
import io
import re
import textwrap
import warnings
from collections.abc import Iterator, Sequence

import matplotlib.style
import numpy as np
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ecg_edgebench.report.tables import one_line
from ecg_edgebench.results import Gain, Step
from ecg_edgebench.results.board import TaskBoard

BLUE, ORANGE, GREY, INK = "#1f5fa8", "#c2570c", "#6b7480", "#1c2430"  # as in page.css
CURVES = ("final", "feedback")
_PALETTE = (BLUE, ORANGE, "#00795b", "#a8538a", "#8a6d00", "#3a9bd0", INK)
WIDTH_INCHES = 4.6  # small enough for its text to stay legible on a phone
_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "ecg-edgebench",  # the same input gives the same page
    "text.parse_math": False,
    "font.family": "sans-serif",
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "axes.axisbelow": True,
    "grid.color": "#e4e8ed",
    "lines.markersize": 4.5,
}


@contextlib.contextmanager
def _axes(height: float) -> Iterator[Axes]:
    with matplotlib.style.context(["default", _STYLE]):  # whatever the user's matplotlibrc says
        yield Figure((WIDTH_INCHES, height), layout="constrained").add_subplot()


def _svg_file(axes: Axes) -> str:
    assert isinstance(axes.figure, Figure)
    buffer = io.StringIO()
    with warnings.catch_warnings(action="ignore"):  # of glyphs that only the reader's fonts need have
        axes.figure.savefig(
            buffer, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type"))
        )
    return buffer.getvalue()


def _svg(axes: Axes) -> Markup:
    text = _svg_file(axes)
    # HTML needs no namespaces, and the groups' ids would repeat from chart to chart.
    return Markup(re.sub(r' xmlns(:\w+)?="[^"]*"|(?<=<g) id="[^"]*"', "", text[text.index("<svg") :]))


def noise_curve(clean: Gain, noisy: Sequence[tuple[str, Gain]]) -> Markup:
    points = [clean, *(gain for _, gain in noisy)]
    names = [textwrap.fill(one_line(name).replace("_", " "), 11, max_lines=2) for name, _ in noisy]
    with _axes(2.7) as axes:
        axes.plot([point.submission for point in points], "o-", color=BLUE)
        axes.plot([point.against for point in points], "s--", color=GREY)
        axes.set_xticks(range(len(points)), ["clean", *names])
        axes.set(xlabel="cohort", ylabel="score")
        axes.grid(axis="y")
        return _svg(axes)


def run_curve(steps: Sequence[Step]) -> Markup:
    latest = max((step.seconds for step in steps), default=0)
    with _axes(2.7) as axes:
        if latest > 0:
            unit, length = ("hours", 3600) if latest > 7200 else ("minutes", 60)
            times, label = [step.seconds / length for step in steps], f"{unit} into the run"
        else:  # its reports hold no times
            times, label = [float(step.number) for step in steps], "submission"
            axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        axes.step(times, [step.official for step in steps], "o-", where="post", color=BLUE)
        axes.step(times, [step.sealed for step in steps], "s--", where="post", color=ORANGE)
        axes.set(xlabel=label, ylabel="score")
        axes.grid(axis="y")
        return _svg(axes)


def colour(number: int) -> str:
    return _PALETTE[number % len(_PALETTE)]


def stroke(number: int) -> str:
    """As CSS and Matplotlib both name it. It changes once the colours are used up."""
    return ("solid", "dashed", "dotted")[number // len(_PALETTE) % 3]


def _draw_curves(axes: Axes, board: TaskBoard, kind: str) -> None:
    for number, row in enumerate(board.models):
        points = sorted(row.curve, key=lambda point: point.hours)
        scores = [point.final if kind == "final" else point.feedback for point in points]
        hours, marker = [point.hours for point in points], "osD^vP*"[number % len(_PALETTE)]
        axes.plot(
            hours, np.array(scores, float), color=colour(number), linestyle=stroke(number), marker=marker
        )
    # Both charts get one scale, so that the gap between feedback and final shows.
    every = [s for row in board.models for p in row.curve for s in (p.final, p.feedback) if s is not None]
    low, high = min(every, default=0), max(every, default=0)
    margin = 0.06 * (high - low) or board.scale.least_gain
    axes.set(xlabel="hours into the run", ylabel=f"{kind} score", ylim=(low - margin, high + margin))
    axes.grid(axis="y")


def learning_curves(board: TaskBoard, kind: str) -> Markup:
    with _axes(3) as axes:
        _draw_curves(axes, board, kind)
        return _svg(axes)


def learning_curves_file(board: TaskBoard, kind: str) -> str:
    """With its legend, to stand by itself."""
    names = [textwrap.shorten(one_line(f"{row.model} ({row.agent})"), 70) for row in board.models]
    with _axes(3 + 0.2 * len(names)) as axes:
        _draw_curves(axes, board, kind)
        axes.figure.legend(axes.lines, names, loc="outside lower center", frameon=False)
        return _svg_file(axes)
