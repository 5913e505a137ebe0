"""Judge submissions of one task, through a runner."""

import re
import threading

from ecg_edgebench import processes
from ecg_edgebench.errors import CannotDo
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
        self._opening = threading.Lock()

    def _cache(self, cohort: CohortSpec) -> ResultCache:
        with self._opening:
            if cohort.name not in self._caches:
                self._caches[cohort.name] = ResultCache(self.task, cohort, self._runner)
            return self._caches[cohort.name]

    def known(self, submission_sha256: str, cohort: CohortSpec, repeat: int = 0) -> Judged | None:
        return self._cache(cohort).get(submission_sha256, repeat)

    def __call__(
        self, submission: Submission, cohort: CohortSpec, *, repeat: int = 0, crowded: bool = False
    ) -> Judged:
        """Another `repeat` judges it anew. `crowded` says that other judges run beside it."""
        if not (judged := self.known(submission.sha256, cohort, repeat)):
            judged = judge_once(self.task, cohort, submission, self._runner)
            if not (judged.result.may_be_the_machine if crowded else judged.result.cause == "disk"):
                self._cache(cohort).put(submission.sha256, repeat, judged)
        return judged.named(submission.name)
