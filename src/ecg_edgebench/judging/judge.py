"""Judge submissions of one task, through a runner."""

import math
import re
import threading
from dataclasses import dataclass

from ecg_edgebench import processes
from ecg_edgebench.errors import CannotDo, progress
from ecg_edgebench.judging import fitness
from ecg_edgebench.judging.output import Judged, read_output
from ecg_edgebench.judging.result_cache import ResultCache
from ecg_edgebench.judging.runners import Runner
from ecg_edgebench.judging.submissions import Submission, read_submission
from ecg_edgebench.task.model import CohortSpec, Task

MAX_STRETCH = 4  # of a time limit, on a slow machine


def _with_caveats(judged: Judged, task: Task, cohort: CohortSpec) -> Judged:
    summary = judged.result.summary
    for caveat in filter(None, (cohort.caveat, judged.result.metrics.get("caveat"))):
        summary += ("\n" if "\n" in summary else " ") + str(caveat)
    result = judged.result.model_copy(update={"summary": summary, "task_version": task.version})
    return judged.model_copy(update={"result": result})


def _last_error(judged: Judged) -> str:
    return next(gate for gate in judged.result.gates if not gate.passed).message.strip().splitlines()[-1]


def judge_once(task: Task, cohort: CohortSpec, submission: Submission, runner: Runner) -> Judged:
    """Raises `CannotDo` for a fault of ours or of the task, so that none is ever taken for a result."""
    judged = read_output(runner.run(task, cohort, submission))
    if processes.interrupted.is_set():
        raise KeyboardInterrupt
    # The worker's word cannot be trusted, but the task's own starter can.
    if judged.outside_submission and "starter" in task.solutions:
        starter = read_submission(task, "starter", cohort.limits)
        own = (
            judged if starter.sha256 == submission.sha256 else read_output(runner.run(task, cohort, starter))
        )
        if own.outside_submission and _last_error(own) == _last_error(judged):
            where = "".join(re.findall(r"  File .*\n", own.result.summary)[-1:]) + _last_error(own)
            raise CannotDo(
                f"A fault of the task: its own starter fails outside the submitted code. Check the adapter "
                f"{task.adapter}.\n{where}"
            )
    return _with_caveats(judged, task, cohort).named(submission.name)


@dataclass(frozen=True)
class Pace:
    """How long a submission's judging took on the machine of its run."""

    cohort: CohortSpec
    seconds: float


def _stretched(cohort: CohortSpec, factor: float) -> CohortSpec:
    return cohort.with_seconds(round(cohort.limits.seconds * factor))


class Judge:
    """Judges each distinct submission once. `audit`, `compare` and `leaderboard` share its cache.

    A result that the machine may have caused is never stored.
    """

    def __init__(self, task: Task, runner: Runner) -> None:
        self.task = task
        self._runner = runner
        self._caches: dict[str, ResultCache] = {}
        self._unconfirmed: set[tuple[str, str, int]] = set()
        self._unstored: dict[tuple[str, str, int], Judged] = {}
        self._opening = threading.Lock()

    def _cache(self, cohort: CohortSpec) -> ResultCache:
        with self._opening:
            if cohort.name not in self._caches:
                self._caches[cohort.name] = ResultCache(self.task, cohort, self._runner)
            return self._caches[cohort.name]

    def known(self, submission_sha256: str, cohort: CohortSpec, repeat: int = 0) -> Judged | None:
        of_this_call = self._unstored.get((submission_sha256, cohort.name, repeat))
        return of_this_call or self._cache(cohort).get(submission_sha256, repeat)

    def doubt(self, judged: Judged, cohort: CohortSpec) -> str | None:
        """Why a result may be this machine's doing, or its shell's."""
        variables = " and ".join(self._runner.overrides())
        if variables and fitness.depends_on_speed(judged.result, cohort.limits):
            return f"the shell sets {variables}"
        return None if judged.settled else fitness.shortage(self._runner, cohort.limits, judged.result)

    def is_unconfirmed(self, submission_sha256: str, cohort: CohortSpec, repeat: int = 0) -> bool:
        """Whether its one try ended in a way that a stall, a kill or other jobs can cause."""
        return (submission_sha256, cohort.name, repeat) in self._unconfirmed

    def _keep(
        self, submission: Submission, cohort: CohortSpec, repeat: int, judged: Judged, *, paced: bool
    ) -> Judged:
        """A time-out says something of the submission only once this machine's speed is known."""
        key = (submission.sha256, cohort.name, repeat)
        self._unconfirmed.discard(key)
        if self.doubt(judged, cohort) or (fitness.timed_out(judged.result) and not paced):
            self._unstored[key] = judged
        else:
            judged = judged.model_copy(update={"settled": True})
            self._cache(cohort).put(submission.sha256, repeat, judged)
        return judged

    def attempt(
        self, submission: Submission, cohort: CohortSpec, repeat: int = 0, *, crowded: bool = False
    ) -> Judged:
        """One try. `crowded` says that it shares its cores or its memory with other judgings."""
        if not (judged := self.known(submission.sha256, cohort, repeat)):
            judged = judge_once(self.task, cohort, submission, self._runner)
            key, result = (submission.sha256, cohort.name, repeat), judged.result
            starved = crowded and (
                result.cause == "memory" or fitness.depends_on_speed(result, cohort.limits)
            )
            if (result.may_be_the_machine or starved) and key not in self._unconfirmed:
                self._unconfirmed.add(key)
            else:
                judged = self._keep(submission, cohort, repeat, judged, paced=False)
        return judged.named(submission.name)

    def __call__(self, submission: Submission, cohort: CohortSpec, *, repeat: int = 0) -> Judged:
        """Another `repeat` judges it anew."""
        judged = self.attempt(submission, cohort, repeat)
        if self.is_unconfirmed(submission.sha256, cohort, repeat):
            progress(f"  judging {submission.name} again, as the machine may have caused its failure")
            return self.attempt(submission, cohort, repeat)
        return judged

    def _slowness(self, submission: Submission, pace: Pace) -> float | None:
        """How many times as long the same judging takes here. None if it fails here for another cause."""
        here = judge_once(self.task, _stretched(pace.cohort, MAX_STRETCH), submission, self._runner).result
        return math.inf if fitness.timed_out(here) else here.seconds / pace.seconds if here.valid else None

    def with_more_time(
        self, submission: Submission, cohort: CohortSpec, first: Judged, pace: Pace | None
    ) -> Judged:
        """After a time-out: again, with the limit stretched by as much as this machine is slower.

        Without a `pace` it gets all the time that any could, which suits the task's own solutions.
        """
        slowness = self._slowness(submission, pace) if pace else math.inf
        factor = min(max(1, slowness or 1), MAX_STRETCH)
        progress(f"  it gets {factor:.2f} times its limit, for this machine's speed")
        judged = judge_once(self.task, _stretched(cohort, factor), submission, self._runner)
        if fitness.timed_out(judged.result) and (slowness or 1) > MAX_STRETCH:
            raise CannotDo(
                f"It ran out of time here even with {MAX_STRETCH} times its limit. Use a faster machine."
            )
        result = judged.result.model_copy(update=first.result.identified())  # which a limit is part of
        return self._keep(
            submission, cohort, 0, judged.model_copy(update={"result": result}), paced=bool(slowness)
        )
