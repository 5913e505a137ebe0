"""Judge many submissions side by side, with progress, and without starving any of them."""

import time
from collections.abc import Callable, Mapping
from concurrent.futures import as_completed
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from ecg_edgebench import processes
from ecg_edgebench.errors import CannotDo, progress
from ecg_edgebench.judging.fitness import timed_out
from ecg_edgebench.judging.judge import Judge, Pace
from ecg_edgebench.judging.output import Judged
from ecg_edgebench.judging.submissions import Submission, read_submission
from ecg_edgebench.task.bundles import EVALUATOR_MIB
from ecg_edgebench.task.model import CohortSpec


@dataclass(frozen=True)
class Jobs:
    at_once: int = 1
    fitting: int = 1  # how many get all their cores and memory


def jobs_that_fit(cohort: CohortSpec) -> int:
    """How many submissions this machine can give all their cores and memory."""
    by_memory = processes.memory_mib() // (cohort.limits.memory_mib + EVALUATOR_MIB)
    return max(1, min(processes.usable_cores() // cohort.limits.cpus, by_memory))


def judge_all(
    judge: Judge,
    cohort: CohortSpec,
    sources: Mapping[str, Path],
    jobs: Jobs,
    paces: Mapping[str, Pace | None] = {},
) -> dict[str, Judged | CannotDo]:
    """Each submission's result, or our fault in judging it, by its digest. Each is stored as it finishes.

    After a time-out, one that is in `paces` is judged with more time if this machine is slow.
    """
    found: dict[str, Judged | CannotDo] = {d: known for d in sources if (known := judge.known(d, cohort))}
    waiting, started = [digest for digest in sources if digest not in found], time.monotonic()
    together = min(jobs.at_once, len(waiting))
    progress(f"{judge.task.id}: {len(found)} of {len(sources)} distinct submissions are already judged")

    def attempt(digest: str, how: Callable[[Submission, CohortSpec], Judged]) -> Judged | CannotDo:
        try:
            if (submission := read_submission(judge.task, sources[digest], cohort.limits)).sha256 != digest:
                raise CannotDo(f"{sources[digest]} changed while this command ran.")
            return how(submission, cohort)
        except CannotDo as fault:
            return fault

    def alone(digest: str, submission: Submission, cohort: CohortSpec) -> Judged:
        first = found[digest]
        judged = first if isinstance(first, Judged) and timed_out(first.result) else judge(submission, cohort)
        if not timed_out(judged.result) or judge.doubt(judged, cohort):
            return judged
        if digest in paces:
            return judge.with_more_time(submission, cohort, judged, paces[digest])
        return judge(submission, cohort)

    with processes.side_by_side(jobs.at_once) as pool:
        once = partial(judge.attempt, crowded=together > jobs.fitting)
        futures = {pool.submit(attempt, digest, once): digest for digest in waiting}
        for done, future in enumerate(as_completed(futures), 1):
            found[futures[future]] = future.result()
            minutes = (time.monotonic() - started) / done * (len(waiting) - done) / 60
            progress(f"  judged {done} of {len(waiting)}, about {minutes:.0f} min left")
    for digest in waiting:
        if judge.is_unconfirmed(digest, cohort) or (together > 1 and isinstance(found[digest], CannotDo)):
            progress(f"  judging {sources[digest]} again, alone")
            found[digest] = attempt(digest, partial(alone, digest))
    return found
