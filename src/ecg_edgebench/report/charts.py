"""Line charts as inline SVG. Names and legends stay in the HTML, so no text of a user's is drawn here."""

import contextlib
import io
import re
from collections.abc import Iterator, Sequence
from typing import Any

import matplotlib.style
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ecg_edgebench.report.figures import finite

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
def _axes(height: float) -> Iterator[Axes]:
    with matplotlib.style.context(["default", _STYLE]):  # whatever the user's matplotlibrc says
        yield Figure((WIDTH_INCHES, height), layout="constrained").add_subplot()


def _svg(axes: Axes) -> Markup:
    assert isinstance(axes.figure, Figure)
    buffer = io.StringIO()
    axes.figure.savefig(buffer, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    text = buffer.getvalue()
    # HTML needs no namespaces, and the groups' ids would repeat from chart to chart.
    return Markup(re.sub(r' xmlns(:\w+)?="[^"]*"|(?<=<g) id="[^"]*"', "", text[text.index("<svg") :]))


def _column(rows: Sequence[dict[str, Any]], key: str) -> list[float]:
    return [finite(row[key]) for row in rows]


def strip(error: dict[str, Any]) -> Markup:
    """A few seconds of ECG, with the wrongly labelled beat shaded."""
    millivolts = [finite(value) for value in error["millivolts"]]
    seconds = [at / finite(error["fs"]) - finite(error["beat_second"]) for at in range(len(millivolts))]
    with _axes(1.8) as axes:
        axes.axvspan(-0.15, 0.15, color=ORANGE, alpha=0.16, linewidth=0)
        axes.plot(seconds, millivolts, color=INK, linewidth=0.9)
        axes.set(xlim=(seconds[0], seconds[-1]), xlabel="seconds from the beat", ylabel="mV")
        axes.minorticks_on()
        axes.tick_params(which="minor", length=0)
        axes.grid(which="major", color="#f0c4c4", linewidth=0.7)
        axes.grid(which="minor", color="#fae8e8", linewidth=0.5)
        return _svg(axes)


def noise_curve(clean: dict[str, Any], noisy: Sequence[dict[str, Any]]) -> Markup:
    points = [clean, *sorted(noisy, key=lambda point: -finite(point["snr_db"]))]
    names = ["clean", *(f"{point['snr_db']:g} dB" for point in points[1:])]
    with _axes(2.7) as axes:
        axes.plot(_column(points, "submission"), "o-", color=BLUE)
        axes.plot(_column(points, "against"), "s--", color=GREY)
        axes.set_xticks(range(len(names)), names)
        axes.set(xlabel="signal-to-noise ratio", ylabel="score")
        axes.grid(axis="y")
        return _svg(axes)


def run_curve(steps: Sequence[dict[str, Any]]) -> Markup:
    seconds = _column(steps, "seconds")
    with _axes(2.7) as axes:
        if max(seconds) > 0:
            unit, length = ("hours", 3600) if max(seconds) > 7200 else ("minutes", 60)
            times, label = [each / length for each in seconds], f"{unit} since the first submission"
        else:  # its reports hold no times
            times, label = _column(steps, "number"), "submission"
            axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        axes.step(times, _column(steps, "official"), "o-", where="post", color=BLUE)
        axes.step(times, _column(steps, "sealed"), "s--", where="post", color=ORANGE)
        axes.set(xlabel=label, ylabel="score")
        axes.grid(axis="y")
        return _svg(axes)
