"""Strips are drawn to scale. The drawing's unit is the millimetre."""

from xml.etree import ElementTree

import numpy as np
import pytest

from ecg_edgebench.report.strips import LEFT
from ecg_edgebench.report.strips import strip as draw
from runtime.judge.strips import TWELVE_LEADS, strip


def parsed(stored):
    svg = ElementTree.fromstring(draw(stored))[0]
    lines = [
        np.array([p.split(",") for p in line.get("points").split()], float) for line in svg.iter("polyline")
    ]
    return svg, lines, [text.text for text in svg.iter("text")]


def test_a_second_is_25_mm_and_a_millivolt_10_mm_in_every_lead():
    signal = np.zeros((36000, 3))
    signal[30600 + 360] = [1, -2, 0.5]
    beats = [{"second": 1, "true": "V", "predicted": "N"}, {"second": 2, "true": "<b>", "predicted": "<b>"}]
    svg, lines, texts = parsed(strip(signal, 360, ("MLII", "V1", "V5"), 30600, 4) | {"beats": beats})
    for line, height in zip(lines, (10, -20, 5), strict=True):
        peak = line[np.abs(line[:, 1] - line[0, 1]).argmax()]
        assert (peak[0] - LEFT, line[0, 1] - peak[1]) == (25, height)
    assert svg.get("style") == "--width: 110mm" and svg.get("viewBox").startswith("0 0 110 ")
    assert texts[:5] == ["V\u2192N", "<b>", "MLII", "V1", "V5"] and texts[5].startswith("From 1:25.0")
    assert len(svg.findall("path[@class='pulse']")) == 3


def test_twelve_leads_stand_in_the_usual_order_whatever_order_they_came_in():
    leads = [lead.upper() for lead in TWELVE_LEADS[::-1]]
    stored = strip(np.tile(np.arange(12.0), (5000, 1)), 500, leads, 0, 10)
    assert all(set(trace["millivolts"]) == {leads.index(trace["lead"])} for trace in stored["traces"])
    _, lines, texts = parsed(stored)
    assert " ".join(texts[:13]) == "I AVR V1 V4 II AVL V2 V5 III AVF V3 V6 II"
    assert [line[0, 0] - LEFT for line in lines] == [0, 62.5, 125, 187.5] * 3 + [0]
    assert lines[-1][-1, 0] - LEFT == pytest.approx(250, abs=0.2)


def test_a_strip_of_the_first_release_is_drawn_on_the_same_paper():
    _, (line,), texts = parsed({"fs": 120, "beat_second": 2, "millivolts": [0] * 240 + [1] + [0] * 239})
    assert line[240].tolist() == [LEFT + 50, line[0, 1] - 10] and texts[-1] == "25 mm/s, 10 mm/mV"


@pytest.mark.parametrize("stored", [{"fs": 1e-9, "millivolts": [0, 0]}, {"fs": 100, "millivolts": ["<"]}])
def test_an_absurd_strip_is_refused(stored):
    with pytest.raises(ValueError, match=r"strip|number"):
        draw(stored)


def test_an_overlay_stands_on_the_originals_baseline_and_gets_a_legend():
    stored = {"fs": 100, "millivolts": [1, 1, 2], "overlay": [1.5, 1.5, 4.5], "overlay_name": "<decoded>"}
    _, (original, overlay), _ = parsed(stored)
    assert (original - overlay).tolist() == [[0, 5], [0, 5], [0, 25]] and overlay[:, 1].min() > 0
    assert [key.text for key in ElementTree.fromstring(draw(stored))[1]] == ["original", "<decoded>"]
    assert len(ElementTree.fromstring(draw({"fs": 100, "millivolts": [1]}))) == 1
    with pytest.raises(ValueError, match="as many samples"):
        draw(stored | {"overlay": [1]})
