"""Which cohort gave a run its feedback, and so which one ranks it."""

from ecg_edgebench.analysis.runs.model import AgentRun
from ecg_edgebench.errors import CannotDo
from ecg_edgebench.task.model import OFFICIAL, CohortSpec, Task


def cohort_of_prompt(task: Task, prompt: str) -> str | None:
    """For a run whose judge named none: the cohort whose instructions are most like those that it got."""
    others = [cohort for cohort in task.cohorts.values() if cohort.final or cohort.for_runs]
    if not prompt or not others:
        return None
    from ecg_edgebench.task.instructions import render_instructions  # Jinja is slow to import

    def likeness(cohort: CohortSpec) -> tuple[int, bool, bool]:
        """A cohort wins over the one that it replaced in runs only by a line of its own."""
        shared = set(render_instructions(task, cohort).splitlines()) & set(prompt.splitlines())
        return len(shared), cohort.name == OFFICIAL, bool(cohort.for_runs)

    return max([task.cohort(OFFICIAL), *others], key=likeness).name


def feedback_cohort(run: AgentRun) -> CohortSpec:
    """What its feedback is measured on: its own cohort if that names a final one, and else `official`."""
    task, name = run.task, run.cohort or OFFICIAL
    if not (cohort := task.cohorts.get(name)):
        raise CannotDo(f"Its feedback came from the cohort {name}, which {task.id} does not have.")
    if cohort.for_runs or not cohort.gives_feedback:
        raise CannotDo(
            f"Its feedback came from the cohort {name}, which leaves no patients for a final score. "
            f"Run it again, on what `generate --cohort {name if cohort.for_runs else OFFICIAL}` writes now."
        )
    return cohort if cohort.final else task.cohort(OFFICIAL)
