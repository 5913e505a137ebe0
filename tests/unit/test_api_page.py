"""The API reference is current, and its examples run."""

import doctest
import importlib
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


@pytest.mark.parametrize("module", WITH_EXAMPLES)
def test_the_examples_in_docstrings_run(module):
    failed, attempted = doctest.testmod(importlib.import_module(module))
    assert attempted and not failed
