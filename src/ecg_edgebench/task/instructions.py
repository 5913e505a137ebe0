"""The agent's instructions. Their limits, classes and libraries come from what the evaluator uses."""

import jinja2
import jinja2.sandbox

from ecg_edgebench.errors import CannotDo
from ecg_edgebench.files import read_text
from ecg_edgebench.paths import child
from ecg_edgebench.shared import subjects
from ecg_edgebench.task import benchmark, people, sources
from ecg_edgebench.task.model import CohortSpec, PartSpec, Task


def _size(kib: int) -> str:
    unit, step = next((u, s) for u, s in (("GiB", 1 << 20), ("MiB", 1 << 10), ("KiB", 1)) if kib % s == 0)
    return f"{kib // step} {unit}"


def _count(part: PartSpec, what: str) -> int:
    """Its `records` or its `subjects`, or 0 if that is not known without its data."""
    if part.records:
        return len(part.records) if what == "records" else subjects.count_subjects(part.records)
    counted = part.pin.counts.get(what) if part.pin else part.options.get("subjects")
    return counted if isinstance(counted, int) else 0


def _ratio(final: PartSpec, feedback: PartSpec) -> float:
    sizes: list[float] = [_count(part, "records") for part in (final, feedback)]
    if not all(sizes):
        sizes = [stop - start for start, stop in (people.share(part) or (0, 0) for part in (final, feedback))]
    return sizes[1] and sizes[0] / sizes[1]


def _about_final(task: Task, cohort: CohortSpec) -> dict[str, object]:
    """Its conditions, its limits and its size, but neither its records nor their sources."""
    if not (final := task.final_for(cohort)):
        return {"final": None, "final_ratio": None}
    hidden, training = (_ratio(final.parts[role], cohort.parts[role]) for role in ("hidden", "train"))
    other_options = {key: value for key, value in final.options.items() if cohort.options.get(key) != value}
    about = {
        "options": final.options,
        "limits": dict(final.limits),
        "training_ratio": training,
        "other_options": other_options,
        "has_more_data": "extra" in final.parts and "extra" not in cohort.parts,
    }
    return {"final": about, "final_ratio": hidden}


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
            feedback_subjects=_count(cohort.parts["hidden"], "subjects"),
            **_about_final(task, cohort),
            records=public.records,
            counts=public.pin.counts if public.pin else None,
            libraries=[pin.replace("==", " ") for pin in benchmark.solution_libraries(task.repo)],
            default_tools=list(sources.default_tools(task)),
            scores_locally="score.py" in sources.agent_sources(task),
            has_kit=bool(task.kits),
            estimates_final=bool(cohort.like_final),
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
