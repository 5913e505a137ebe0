"""ECG on its usual paper, as SVG whose unit is the millimetre."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from markupsafe import Markup, escape
from numpy.typing import NDArray

from ecg_edgebench.report.figures import finite

MM_A_SECOND, MM_A_MILLIVOLT, BOX = 25, 10, 5
LEFT = 10  # for the calibration pulse
MAX_MILLIVOLTS = 5  # from the baseline; an artefact beyond that is cut off
MAX_SECONDS = 60


@dataclass(frozen=True)
class _Trace:
    lead: str
    row: float
    x: NDArray[np.float64]
    height: NDArray[np.float64]  # above its baseline
    overlay: NDArray[np.float64] | None  # a second line, above the same baseline

    @classmethod
    def of(cls, stored: Mapping[str, Any]) -> "_Trace":
        millivolts = np.array([finite(value) for value in stored["millivolts"]])
        seconds = finite(stored.get("second", 0)) + np.arange(len(millivolts)) * (1 / finite(stored["fs"]))
        if not (len(seconds) and 0 <= seconds[0] <= seconds[-1] <= MAX_SECONDS):
            raise ValueError(f"a strip must have samples, within {MAX_SECONDS} s")
        if len(second := stored.get("overlay") or []) not in (0, len(millivolts)):
            raise ValueError("a strip's overlay must have as many samples as its millivolts")

        def height(line: Sequence[object]) -> NDArray[np.float64]:
            above = np.array([finite(value) for value in line]) - float(np.median(millivolts))
            return np.asarray(above.clip(-MAX_MILLIVOLTS, MAX_MILLIVOLTS) * MM_A_MILLIVOLT)

        lead, row = str(stored.get("lead", "")), finite(stored.get("row", 0))
        return cls(lead, row, _x(seconds), height(stored["millivolts"]), height(second) if second else None)

    @property
    def lines(self) -> dict[str, NDArray[np.float64]]:
        """By their class in the page's style."""
        return {"original": self.height} | ({} if self.overlay is None else {"overlay": self.overlay})


def _x(seconds: Any) -> Any:
    return LEFT + seconds * MM_A_SECOND


def _boxes(millimetres: float) -> int:
    return BOX * math.ceil(millimetres / BOX)


def _text(x: float, y: float, text: object, kind: str) -> str:
    return f'<text class="{kind}" x="{x:.1f}" y="{y:.1f}">{escape(text)}</text>'


def _grid(width: int, height: int, step: int, kind: str) -> str:
    lines = [f"M{x} 0V{height}" for x in range(0, width + 1, step)]
    lines += [f"M0 {y}H{width}" for y in range(0, height + 1, step)]
    return f'<path class="{kind}" d="{"".join(lines)}"/>'


def _row(traces: Sequence[_Trace], baseline: int, top: int) -> Iterator[str]:
    yield f'<path class="pulse" d="M1 {baseline}h1.5v-{MM_A_MILLIVOLT}h{BOX}v{MM_A_MILLIVOLT}h1.5"/>'
    for trace in traces:
        for kind, heights in trace.lines.items():
            points = " ".join(f"{x:.2f},{baseline - y:.1f}" for x, y in zip(trace.x, heights, strict=True))
            yield f'<polyline class="{kind}" points="{points}"/>'
        yield _text(trace.x[0] + 1, top + 4, trace.lead, "lead")
        if trace.x[0] > LEFT:  # where one lead gives way to the next
            yield f'<path class="change" d="M{trace.x[0]:.1f} {baseline - 3}v6"/>'


def _clock(seconds: float) -> str:
    minutes, tenths = divmod(round(10 * seconds), 600)
    return f"{minutes}:{tenths / 10:04.1f}"


def strip(stored: Mapping[str, Any]) -> Markup:
    """Draws what the runtime's `strip` gives, with `beats` labelled and the one at `beat_second` shaded.

    Without `traces`, it draws the one lead in `millivolts`. A trace's `overlay` is drawn over it in another
    colour, and the legend calls that line `overlay_name`.
    """
    traces = [_Trace.of(each) for each in stored.get("traces", [stored])]
    width, drawn = _boxes(max(trace.x[-1] for trace in traces)), []
    for beat in stored.get("beats", []):
        wrong = beat["predicted"] != beat["true"]
        label = f"{beat['true']}\u2192{beat['predicted']}" if wrong else beat["true"]
        drawn.append(_text(min(_x(finite(beat["second"])), width - 2), 4, label, "beat" + " wrong" * wrong))
    top = BOX if drawn else 0
    for row in sorted({trace.row for trace in traces}):
        own = [trace for trace in traces if trace.row == row]
        heights = np.concatenate([line for trace in own for line in trace.lines.values()])
        baseline = top + _boxes(max(heights.max(), MM_A_MILLIVOLT) + 2)
        drawn += _row(own, baseline, top)
        top = baseline + _boxes(max(-heights.min(), 1))
    height, scale = top + BOX, f"{MM_A_SECOND} mm/s, {MM_A_MILLIVOLT} mm/mV"
    paper = [_grid(width, height, 1, "fine"), _grid(width, height, BOX, "bold")]
    if "beat_second" in stored:
        paper.append(f'<rect x="{_x(finite(stored["beat_second"])) - 4:.1f}" width="8" height="{top}"/>')
    if "start_second" in stored:
        scale = f"From {_clock(finite(stored['start_second']))} (min:s) in the record. {scale}"
    drawn.append(_text(1, height - 1.3, scale, "scale"))
    legend = ""
    if any(trace.overlay is not None for trace in traces):
        name = escape(stored.get("overlay_name", "reconstruction"))
        keys = f'<span class="key ink">original</span><span class="key overlay">{name}</span>'
        legend = f'<p class="legend">{keys}</p>'
    return Markup(
        f'<div class="scroll"><svg class="ecg" role="img" aria-label="ECG" viewBox="0 0 {width} {height}" '
        f'style="--width: {width}mm">{"".join(paper + drawn)}</svg>{legend}</div>'
    )
