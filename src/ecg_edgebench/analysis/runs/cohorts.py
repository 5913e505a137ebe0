"""Which cohort and which version of its task gave a run its feedback, and so which cohort ranks it."""

from ecg_edgebench.analysis.runs.model import AgentRun
from ecg_edgebench.errors import CannotDo
from ecg_edgebench.files import read_text
from ecg_edgebench.paths import child
from ecg_edgebench.task.model import CohortSpec, Task
from ecg_edgebench.task.roles import OFFICIAL


def _is_replaced(cohort: CohortSpec) -> bool:
    return cohort.role.packaged_as != cohort.name


def cohort_of_prompt(task: Task, prompt: str) -> str | None:
    """For a run whose judge named none: the cohort whose instructions are most like those that it got."""
    others = [c for c in task.cohorts.values() if c.role.measured_on != OFFICIAL or _is_replaced(c)]
    if not prompt or not others:
        return None
    from ecg_edgebench.task.instructions import render_instructions  # Jinja is slow to import

    def likeness(cohort: CohortSpec) -> tuple[int, bool, bool]:
        """A cohort wins over the one that it replaced in runs only by a line of its own."""
        shared = set(render_instructions(task, cohort).splitlines()) & set(prompt.splitlines())
        return len(shared), cohort is task.official, _is_replaced(cohort)

    return max([task.official, *others], key=likeness).name


def version_of_prompt(task: Task, cohort: str | None, prompt: str) -> str | None:
    """For a run whose judge named none: today's, unless its prompt lacks some of the task's own lines."""
    if not prompt:
        return task.version
    from ecg_edgebench.task.instructions import render_instructions

    today = render_instructions(task, task.cohorts.get(cohort or OFFICIAL) or task.official)
    own = set(today.splitlines()) & set(read_text(child(task.folder, "TASK.md")).splitlines())
    return task.version if own <= set(prompt.splitlines()) else None


def feedback_cohort(run: AgentRun) -> CohortSpec:
    """What its feedback is measured on."""
    task, name = run.task, run.cohort or OFFICIAL
    if not (cohort := task.cohorts.get(name)):
        raise CannotDo(f"Its feedback came from the cohort {name}, which {task.id} does not have.")
    if _is_replaced(cohort) or not cohort.role.gives_feedback:
        again = name if _is_replaced(cohort) else OFFICIAL
        raise CannotDo(
            f"Its feedback came from the cohort {name}, which leaves no patients for a final score. "
            f"Run it again, on what `generate --cohort {again}` writes now."
        )
    return task.cohorts[cohort.role.measured_on]
