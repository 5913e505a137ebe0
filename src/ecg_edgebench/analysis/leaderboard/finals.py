"""The final score of each entry, and of the task's own solutions that entries are measured by."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from ecg_edgebench.analysis import gains, keys
from ecg_edgebench.analysis.gains import Sample
from ecg_edgebench.analysis.runs import Round
from ecg_edgebench.analysis.runs.log_files import result_in
from ecg_edgebench.errors import CannotDo, progress
from ecg_edgebench.judging.batch import Jobs, judge_all
from ecg_edgebench.judging.judge import Judge, Pace
from ecg_edgebench.judging.output import Judged
from ecg_edgebench.judging.submissions import read_submission, require_solution
from ecg_edgebench.results import Flag
from ecg_edgebench.task.model import CohortSpec

NOT_JUDGED, INVALID = "not_judged", "invalid_on_final"
MAX_QUOTED = 300  # characters of a judge's message


@dataclass(frozen=True)
class Final:
    sample: Sample | None  # None if it could not be judged, through no fault of its own
    trouble: Flag | None = None  # why that is not the entry's own score
    breaches: list[Flag] = field(default_factory=list)  # of the task's rules, as its evaluator sees them


def require_valid(name: str, judged: Judged | CannotDo) -> Judged:
    if isinstance(judged, CannotDo):
        raise judged
    if not (result := judged.result).valid:
        raise CannotDo(
            f"The task's solution {name} must be valid on {result.cohort} to rank runs. {result.summary}"
        )
    return judged


def _pace(entry: Round, feedback: CohortSpec) -> Pace | None:
    """Of an entry that passed its feedback."""
    result = result_in(entry.output)
    seconds = result.seconds if result else entry.judged_in
    return Pace(feedback, seconds) if seconds and entry.score is not None else None


class Finals:
    def __init__(
        self, judge: Judge, feedback: CohortSpec, cohort: CohortSpec, entries: Iterable[Round], jobs: Jobs
    ) -> None:
        self._judge, self.cohort, self._jobs = judge, cohort, jobs
        present = sorted({entry for entry in entries if entry.files.exists()}, key=lambda entry: entry.files)
        self._digests = {
            each.files: read_submission(judge.task, each.files, cohort.limits).sha256 for each in present
        }
        # These go first, so that a fault that would spoil every result shows at once.
        further = [name for name in judge.task.solutions if name.startswith("trivial") and name != "trivial"]
        floors = {
            name: require_valid(name, j) for name, j in self._own("trivial", *further, "starter").items()
        }
        self.judge_result = floors["trivial"].result
        self.anchors = {name: gains.sample_of(judged) for name, judged in floors.items()}
        self.sources: dict[str, Path] = {digest: files for files, digest in self._digests.items()}
        waiting = (each for each in present if not judge.known(self._digests[each.files], cohort))
        paces = {self._digests[each.files]: pace for each in waiting if (pace := _pace(each, feedback))}
        self._judged = judge_all(judge, cohort, self.sources, jobs, paces)
        for digest, judged in self._judged.items():
            if isinstance(judged, CannotDo):  # a board may be published, and this may name a hidden record
                progress(f"warning: {self.sources[digest]} was not judged. {judged}")
        self.reference_pending = False

    def _own(self, *names: str) -> dict[str, Judged | CannotDo]:
        task = self._judge.task
        digests = {name: require_solution(task, name).sha256 for name in names}
        sources = {digests[name]: task.solutions[name] for name in names}
        found = judge_all(self._judge, self.cohort, sources, self._jobs, dict.fromkeys(sources))
        return {name: found[digest] for name, digest in digests.items()}

    def add_reference(self) -> None:
        """Without it a task still has its board, and only lacks overall points."""
        if "reference" not in self._judge.task.solutions:
            return
        judged = self._own("reference")["reference"]
        if isinstance(judged, Judged) and judged.result.valid:
            self.anchors["reference"] = gains.sample_of(judged)
            return
        self.reference_pending = self._final("the reference", judged).sample is None
        why = judged if isinstance(judged, CannotDo) else judged.result.summary
        progress(f"warning: {self._judge.task.id} has no reference score. {why}")

    def digest_of(self, entry: Round | None) -> str | None:
        return self._digests.get(entry.files) if entry else None

    def of(self, entry: Round | None) -> Final:
        if entry is None:
            return self._trivially("no_entry", "It made no valid submission in its time.")
        if not (digest := self.digest_of(entry)):
            return _not_judged(f"The files of {entry.name} are missing. Restore {entry.files.name}.")
        return self._final(entry.name, self._judged[digest])

    def _final(self, name: str, judged: Judged | CannotDo) -> Final:
        if isinstance(judged, CannotDo):
            return _not_judged(f"The judge or its machine failed on {name}. The next call tries again.")
        if doubt := self._judge.doubt(judged, self.cohort):
            return _not_judged(
                f"The result of {name} is not taken, since {doubt}. Mend that, and run this again."
            )
        if not judged.result.valid:
            twice = " failed twice" * judged.result.may_be_the_machine
            said = keys.masked(judged.result.feedback.summary)  # which quotes no hidden record
            return self._trivially(INVALID, f"{name}{twice}: {said[:MAX_QUOTED]}")
        return Final(gains.sample_of(judged), breaches=judged.result.flags)

    def _trivially(self, flag: str, cause: str) -> Final:
        return Final(self.anchors["trivial"], Flag(id=flag, message=f"{cause} It gets the trivial score."))


def _not_judged(cause: str) -> Final:
    return Final(None, Flag(id=NOT_JUDGED, message=cause))
