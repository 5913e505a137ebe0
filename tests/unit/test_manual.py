"""The generated references are current, their examples run, and the manual's links lead somewhere."""

import doctest
import importlib
import re
import runpy

import pytest

from support import ROOT

REPO = ROOT / "task_repo"
WITH_EXAMPLES = [
    ".".join(file.relative_to(REPO).with_suffix("").parts)
    for package in ("runtime", "kits")
    for file in sorted((REPO / package).rglob("*.py"))
    if "    >>> " in file.read_text()
]


def test_the_page_is_what_the_docstrings_give():
    page = runpy.run_path(ROOT / "scripts/write_api.py")["page"]()
    assert page == (ROOT / "docs/api.md").read_text(), "Run `python scripts/write_api.py`."
    assert page.count("```pycon") > 5


def test_the_references_are_what_the_code_gives():
    for name, page in runpy.run_path(f"{ROOT}/scripts/write_references.py")["pages"]().items():
        assert page == (ROOT / "docs" / name).read_text(), "Run `python scripts/write_references.py`."


def anchors(page):
    titles = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles}


def test_each_link_in_the_manual_leads_to_a_file_and_a_heading():
    broken = []
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]:
        for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / file if file else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {file}#{anchor}")
    assert broken == []


@pytest.mark.parametrize("module", WITH_EXAMPLES)
def test_the_examples_in_docstrings_run(module):
    failed, attempted = doctest.testmod(importlib.import_module(module))
    assert attempted and not failed
