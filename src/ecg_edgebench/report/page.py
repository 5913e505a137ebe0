"""The page itself: one section for each document, with every text escaped.

A kit or a task brings its own part of a result's section, as `report/section.html`. Its first line names the
metrics that it needs, so a result finds its section even when its task is not at hand.
"""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from types import ModuleType

import jinja2
import jinja2.sandbox
from markupsafe import Markup

from ecg_edgebench.errors import CannotDo
from ecg_edgebench.files import read_text
from ecg_edgebench.paths import PACKAGED_REPO, Repo
from ecg_edgebench.report import captions, charts, cost_figure, curves, figures, strips, tables, task_audit
from ecg_edgebench.report.documents import Document, Unaudited
from ecg_edgebench.results import Audit, Comparison, Result, Scored, TaskBaseline
from ecg_edgebench.results.board import POINTS, Leaderboard, TaskBoard
from ecg_edgebench.results.task_audit import TaskAudit

SECTION = "report/section.html"
_NEEDS = re.compile(r"\{#\s*needs:(.*?)#\}")
_TEMPLATES = {
    Result: "result.html",
    TaskBaseline: "result.html",
    Audit: "audit.html",
    TaskAudit: "task_audit.html",
    Comparison: "ladder.html",
    Leaderboard: "overall.html",
    TaskBoard: "leaderboard.html",
    Unaudited: "unaudited.html",
}


def _offered(module: ModuleType, *names: str) -> dict[str, object]:
    return {name: getattr(module, name) for name in names}


_HELPERS = {
    "charts": _offered(charts, "noise_curve", "run_curve"),
    "curves": _offered(curves, "colour", "stroke", "inline", "of_overall", "of_task", "MAX_MODELS"),
    "captions": _offered(captions, "INCOMPLETE"),
    "cost_figure": _offered(cost_figure, "inline", "of_overall", "of_task"),
    "tables": _offered(tables, "groups", "overall", "scores"),
    "task_audit": _offered(task_audit, "HEADER", "cells", "sentences", "verdict"),
    "metric_rows": figures.rows,
    "POINTS": POINTS,
}


def environment() -> jinja2.Environment:
    made = jinja2.sandbox.SandboxedEnvironment(
        loader=jinja2.PackageLoader("ecg_edgebench.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    made.filters |= {"fixed": figures.fixed, "size": figures.size, "finite": figures.finite}
    made.globals |= {"percent": figures.percent, "wilson": figures.wilson, "strip": strips.strip}
    made.globals |= {"duration": figures.duration, "dollars": figures.dollars}
    return made


def _candidates(document: Document, repo: Repo) -> Iterator[tuple[Path, bool]]:
    """Each folder that may bring a section, and whether it is the task's own or one of its kits."""
    if task := document.task:
        yield from (
            (folder, True) for folder in (task.folder, *(repo.shared(f"kits/{k}") for k in task.kits))
        )
    for root in (repo.root, PACKAGED_REPO):
        yield from (
            (folder, False) for kind in ("kits", "tasks") for folder in sorted(root.glob(f"{kind}/*/"))
        )


def _own_section(templates: jinja2.Environment, document: Document, repo: Repo) -> Markup | None:
    if not isinstance(result := document.content, Scored) or not result.valid:
        return None
    for folder, own in _candidates(document, repo):
        text = read_text(folder / SECTION) if (folder / SECTION).is_file() else ""
        needs = set(match[1].split()) if (match := _NEEDS.match(text)) else set()
        if text and (own or needs) and needs <= result.metrics.keys():
            parts = templates.get_template("parts.html").module
            try:
                given = {"metrics": result.metrics, "scale": result.scale, "parts": parts}
                return Markup(templates.from_string(text).render(given))
            except Exception as error:  # in a template that is not ours, on metrics that are not ours
                raise CannotDo(
                    f"{folder / SECTION} cannot show the metrics of {document.path} ({error!s:.200}). "
                    "Correct the section, or write the result again."
                ) from error
    return None


def render(documents: Sequence[Document], repo: Repo, command: str | None = None) -> bytes:
    """With the `command` that made a board, it is that board's first page, and links to its runs' pages."""
    templates, sections = environment(), []
    for document in documents:
        cohort = document.cohort
        made = templates.get_template(_TEMPLATES[type(document.content)]).make_module(
            {
                "it": document.content,
                "is_baseline": isinstance(document.content, TaskBaseline),
                "caveat": cohort and cohort.caveat,
                "cohort_known": bool(cohort),
                "own_section": _own_section(templates, document, repo),
                "command": command,
                **_HELPERS,
            }
        )
        task = document.task.name if document.task else document.task_id
        sections.append({"task": task, "title": vars(made)["title"], "body": Markup(made)})
    shows_records = any(isinstance(document.content, Scored) for document in documents)
    boards = [document.content for document in documents if isinstance(document.content, TaskBoard)]
    origin = {"command": command, "agents": captions.agents(boards), "commands": captions.commands(boards)}
    page = templates.get_template("page.html").render(
        sections=sections, shows_records=shows_records, **origin
    )
    return page.encode(errors="replace")  # JSON can hold half a surrogate pair, which UTF-8 cannot
