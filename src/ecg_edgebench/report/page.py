"""The page itself: one section for each document, with every text escaped."""

import jinja2
from markupsafe import Markup

from ecg_edgebench.report import charts, figures
from ecg_edgebench.report.inputs import Document, blaming


def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("ecg_edgebench.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"fixed": figures.fixed, "size": figures.size, "finite": figures.finite}
    environment.globals |= {"charts": charts, "figures": figures}
    return environment


def render(documents: list[Document]) -> bytes:
    environment, sections = _environment(), []
    for document in documents:
        with blaming(document.path):
            template = environment.get_template(f"{document.kind}.html")
            cohort = document.cohort
            made = template.make_module(
                {"it": document.content, "caveat": cohort and cohort.caveat, "cohort_known": bool(cohort)}
            )
            task = document.task.name if document.task else document.content["task"]
            sections.append({"task": task, "title": vars(made)["title"], "body": Markup(made)})
    # JSON can hold half a surrogate pair, which UTF-8 cannot.
    return environment.get_template("page.html").render(sections=sections).encode(errors="replace")
