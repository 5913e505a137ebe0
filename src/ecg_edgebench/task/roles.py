"""What each cohort is for. It follows from names and keys of `task.yaml`, and only here."""

from collections.abc import Mapping
from dataclasses import dataclass

from ecg_edgebench.task.spec import CohortKeys

OFFICIAL, SMOKE, SEALED, FINAL = "official", "smoke", "sealed", "final"


@dataclass(frozen=True)
class Role:
    is_unseen: bool  # its patients must stay out of everything that a run can reach
    gives_feedback: bool  # it may go into the images of a run
    packaged_as: str  # the cohort that `generate` and `export` package when they are asked for this one
    measured_on: str  # the cohort on which its runs' feedback is measured again, and whose board they join
    final: str | None  # the cohort that ranks its runs
    sealed: str | None  # the cohort on which the audit asks whether a gain in feedback holds


def roles_of(cohorts: Mapping[str, CohortKeys]) -> dict[str, Role]:
    """A task that has only one of `final` and `sealed` uses it for both."""
    present = [name for name in (FINAL, SEALED) if name in cohorts]
    usual_final, usual_sealed = (present[0], present[-1]) if present else (None, None)
    unseen = {*present, *(keys.final for keys in cohorts.values())}
    return {
        name: Role(
            is_unseen=name in unseen,
            gives_feedback=name not in unseen and not keys.signal,
            packaged_as=keys.for_runs or name,
            measured_on=name if keys.final else OFFICIAL,
            final=keys.final or usual_final,
            sealed=keys.final or usual_sealed,
        )
        for name, keys in cohorts.items()
    }
