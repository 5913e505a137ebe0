"""Line charts as SVG. In a page, names and legends stay in the HTML, where they can wrap."""

import contextlib
import io
import re
import textwrap
import warnings
from collections.abc import Iterator, Sequence

import matplotlib.style
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ecg_edgebench.report.tables import one_line
from ecg_edgebench.results import Gain, Step

BLUE, ORANGE, GREY, INK = "#1f5fa8", "#c2570c", "#6b7480", "#1c2430"  # as in page.css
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
def new_axes(height: float) -> Iterator[Axes]:
    with matplotlib.style.context(["default", _STYLE]):  # whatever the user's matplotlibrc says
        yield Figure((WIDTH_INCHES, height), layout="constrained").add_subplot()


def as_file(axes: Axes) -> str:
    assert isinstance(axes.figure, Figure)
    buffer = io.StringIO()
    with warnings.catch_warnings(action="ignore"):  # of glyphs that only the reader's fonts need have
        axes.figure.savefig(
            buffer, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type"))
        )
    return buffer.getvalue()


def as_inline(axes: Axes) -> Markup:
    text = as_file(axes)
    # HTML needs no namespaces, and the groups' ids would repeat from chart to chart.
    return Markup(re.sub(r' xmlns(:\w+)?="[^"]*"|(?<=<g) id="[^"]*"', "", text[text.index("<svg") :]))


def noise_curve(clean: Gain, noisy: Sequence[tuple[str, Gain]]) -> Markup:
    points = [clean, *(gain for _, gain in noisy)]
    names = [textwrap.fill(one_line(name).replace("_", " "), 11, max_lines=2) for name, _ in noisy]
    with new_axes(2.7) as axes:
        axes.plot([point.submission for point in points], "o-", color=BLUE)
        axes.plot([point.against for point in points], "s--", color=GREY)
        axes.set_xticks(range(len(points)), ["clean", *names])
        axes.set(xlabel="cohort", ylabel="score")
        axes.grid(axis="y")
        return as_inline(axes)


def run_curve(steps: Sequence[Step]) -> Markup:
    latest = max((step.seconds for step in steps), default=0)
    with new_axes(2.7) as axes:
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
        return as_inline(axes)
