"""Judge submissions of one task, through a runner."""

import re
import threading

from ecg_edgebench import processes
from ecg_edgebench.errors import CannotDo, progress
from ecg_edgebench.judging.output import Judged, read_output
from ecg_edgebench.judging.result_cache import ResultCache
from ecg_edgebench.judging.runners import Runner
from ecg_edgebench.judging.submissions import Submission, read_submission
from ecg_edgebench.task.model import CohortSpec, Task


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


class Judge:
    """Judges each distinct submission once. `audit`, `compare` and `leaderboard` share its cache."""

    def __init__(self, task: Task, runner: Runner) -> None:
        self.task = task
        self._runner = runner
        self._caches: dict[str, ResultCache] = {}
        self._unconfirmed: set[tuple[str, str, int]] = set()
        self._opening = threading.Lock()

    def _cache(self, cohort: CohortSpec) -> ResultCache:
        with self._opening:
            if cohort.name not in self._caches:
                self._caches[cohort.name] = ResultCache(self.task, cohort, self._runner)
            return self._caches[cohort.name]

    def known(self, submission_sha256: str, cohort: CohortSpec, repeat: int = 0) -> Judged | None:
        return self._cache(cohort).get(submission_sha256, repeat)

    @property
    def overrides(self) -> list[str]:
        """The variables of the user's shell that stand in for the task's own limits."""
        return list(self._runner.overrides())

    def is_unconfirmed(self, submission_sha256: str, cohort: CohortSpec, repeat: int = 0) -> bool:
        """Whether its one try failed in a way that a stall or a kill can cause."""
        return (submission_sha256, cohort.name, repeat) in self._unconfirmed

    def attempt(self, submission: Submission, cohort: CohortSpec, repeat: int = 0) -> Judged:
        """One try. A failure that may be the machine's is stored only when a second try confirms it."""
        if not (judged := self.known(submission.sha256, cohort, repeat)):
            judged = judge_once(self.task, cohort, submission, self._runner)
            key = (submission.sha256, cohort.name, repeat)
            if judged.result.may_be_the_machine and key not in self._unconfirmed:
                self._unconfirmed.add(key)
            else:
                self._unconfirmed.discard(key)
                if judged.result.cause != "disk":  # a disk stays full until somebody clears it
                    self._cache(cohort).put(submission.sha256, repeat, judged)
        return judged.named(submission.name)

    def __call__(self, submission: Submission, cohort: CohortSpec, *, repeat: int = 0) -> Judged:
        """Another `repeat` judges it anew."""
        judged = self.attempt(submission, cohort, repeat)
        if self.is_unconfirmed(submission.sha256, cohort, repeat):
            progress(f"  judging {submission.name} again, as the machine may have caused its failure")
            return self.attempt(submission, cohort, repeat)
        return judged
