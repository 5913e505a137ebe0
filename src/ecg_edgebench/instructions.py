"""The agent's instructions. Their limits, classes and libraries come from what the evaluator uses."""

import jinja2
import jinja2.sandbox

from ecg_edgebench import base
from ecg_edgebench.errors import CannotDo
from ecg_edgebench.files import read_text
from ecg_edgebench.manifest import Cohort, Task
from ecg_edgebench.paths import child


def _size(kib: int) -> str:
    unit, step = next((u, s) for u, s in (("GiB", 1 << 20), ("MiB", 1 << 10), ("KiB", 1)) if kib % s == 0)
    return f"{kib // step} {unit}"


def render_instructions(task: Task, cohort: Cohort) -> str:
    file, public = child(task.folder, "TASK.md"), cohort.parts["public"]
    environment = jinja2.sandbox.SandboxedEnvironment(
        loader=jinja2.FunctionLoader(lambda name: read_text(task.repo.shared(name))),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    try:
        return environment.from_string(read_text(file)).render(
            name=task.name,
            description=task.description,
            cohort=cohort.name,
            protocol=task.protocol,
            limits=cohort.limits,
            records=public.records,
            counts=public.pin["counts"] if public.pin else None,
            libraries=[pin.replace("==", " ") for pin in base.solution_libraries(task.repo)],
            size=_size,
        )
    except (jinja2.TemplateError, TypeError) as error:
        place = f"{file}, line {error.lineno}" if isinstance(error, jinja2.TemplateSyntaxError) else file
        raise CannotDo(
            f"{place}: {error}. It is a Jinja template: correct the name, or wrap literal braces in raw tags."
        ) from error


def agent_prompt(task: Task, cohort: Cohort) -> str:
    return f"You are working in {task.cwd}. These instructions are also in TASK.md there.\n\n" + (
        render_instructions(task, cohort)
    )
