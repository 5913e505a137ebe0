"""The agent's instructions. Their limits, classes and libraries come from what the evaluator uses."""

import jinja2
import jinja2.sandbox

from ecg_edgebench.errors import CannotDo
from ecg_edgebench.files import read_text
from ecg_edgebench.paths import child
from ecg_edgebench.task import benchmark, sources
from ecg_edgebench.task.model import CohortSpec, PartSpec, Task


def _size(kib: int) -> str:
    unit, step = next((u, s) for u, s in (("GiB", 1 << 20), ("MiB", 1 << 10), ("KiB", 1)) if kib % s == 0)
    return f"{kib // step} {unit}"


def _subjects(part: PartSpec) -> int:
    return len({(record.get("source"), record["subject"]) for record in part.records})


def _about_final(task: Task, cohort: CohortSpec) -> dict[str, object]:
    """Its conditions and its size, but neither its records nor their sources."""
    if not (final := task.final_for(cohort)):
        return {"final": None, "final_ratio": None}
    sizes = [len(each.parts["hidden"].records) for each in (final, cohort)]
    return {"final": {"options": final.options}, "final_ratio": sizes[1] and sizes[0] / sizes[1]}


def render_instructions(task: Task, cohort: CohortSpec) -> str:
    file, public = child(task.folder, "TASK.md"), cohort.parts["public"]
    environment = jinja2.sandbox.SandboxedEnvironment(
        loader=jinja2.FunctionLoader(lambda name: read_text(task.repo.shared(name))),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    try:
        text = environment.from_string(read_text(file)).render(
            name=task.name,
            description=task.description,
            cohort=cohort.name,
            protocol=task.protocol,
            limits=dict(cohort.limits),
            scale=task.scale,
            feedback_subjects=_subjects(cohort.parts["hidden"]),
            **_about_final(task, cohort),
            records=public.records,
            counts=public.pin.counts if public.pin else None,
            libraries=[pin.replace("==", " ") for pin in benchmark.solution_libraries(task.repo)],
            default_tools=list(sources.default_tools(task)),
            scores_locally="score.py" in sources.agent_sources(task),
            size=_size,
        )
    except (jinja2.TemplateError, TypeError) as error:
        place = f"{file}, line {error.lineno}" if isinstance(error, jinja2.TemplateSyntaxError) else file
        raise CannotDo(
            f"{place}: {error}. It is a Jinja template: correct the name, or wrap literal braces in raw tags."
        ) from error
    return text if text.endswith("\n") else text + "\n"  # a tag at the very end takes the last newline


def agent_prompt(task: Task, cohort: CohortSpec) -> str:
    return f"You are working in {task.cwd}. These instructions are also in TASK.md there.\n\n" + (
        render_instructions(task, cohort)
    )
