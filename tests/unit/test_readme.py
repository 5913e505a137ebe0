"""The README repeats scores whose home is another page."""

import re

from support import ROOT

HOMES = ["mitbih.md", "fed-ecg.md", "compression.md", "figures.md"]
NUMBER = r"(?<![\d.])\d+\.\d+(?![\d.])"


def table_rows(page):
    """The scores in each row of a page's tables, without their intervals."""
    lines = (re.sub(r"\([^)]*\)", "", line) for line in page.read_text().splitlines() if line.startswith("|"))
    return [found for line in lines if len(found := re.findall(NUMBER, line)) > 1]


def test_each_row_of_scores_begins_and_ends_as_a_row_at_home_does():
    at_home = {(row[0], row[-1]) for home in HOMES for row in table_rows(ROOT / "docs" / home)}
    repeated = [tuple(row) for row in table_rows(ROOT / "README.md")]
    assert len(repeated) >= 6
    assert [row for row in repeated if row not in at_home] == []
