"""Whether a task is worth running, from what its own solutions score."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from ecg_edgebench.analysis import resolution
from ecg_edgebench.analysis.gains import Sample, paired_gain, sample_of
from ecg_edgebench.errors import CannotDo, progress
from ecg_edgebench.judging.judge import Judge
from ecg_edgebench.judging.output import Judged
from ecg_edgebench.judging.submissions import Submission, read_submission
from ecg_edgebench.judging.workspace import LocalScore, LocalScorer
from ecg_edgebench.results import Gain, Scale
from ecg_edgebench.results.task_audit import AuditedSolution, Finding, Need, TaskAudit
from ecg_edgebench.task.model import CohortSpec, Task

STARTER, REFERENCE = "starter", "reference"
MOST_TIME = 0.5  # of its limit, so that the reference fits a machine half as fast
NEAR_LIMIT = 0.8
NEARLY_SOLVED = 0.9  # of the way from the scale's worst end to the reference


def is_trivial(name: str) -> bool:
    return name.startswith("trivial")


def main_solutions(task: Task) -> list[str]:
    """Those on which the verdict rests, from the weakest up."""
    named = [name for name in (STARTER, REFERENCE) if name in task.solutions]
    return [*filter(is_trivial, task.solutions), *named]


@dataclass(frozen=True)
class Tried:
    """One solution, by all three scorers."""

    submission: Submission
    local: LocalScore | CannotDo
    judged: list[tuple[CohortSpec, Judged]]  # for feedback, and then on the final cohort if there is one

    @property
    def name(self) -> str:
        return self.submission.name

    @property
    def is_valid(self) -> bool:
        return all(each.result.valid for _, each in self.judged)

    @property
    def final(self) -> Sample:
        return sample_of(self.judged[-1][1])

    def row(self, *, has_final: bool) -> AuditedSolution:
        local = self.local if isinstance(self.local, LocalScore) else None
        (cohort, feedback), (_, final) = self.judged[0], self.judged[-1]
        is_ranked = has_final and final.result.valid
        memory = [each.result.memory_share for _, each in self.judged if each.result.memory_share is not None]
        return AuditedSolution(
            name=self.name,
            local=local.score if local else None,
            local_final=local.final if local else None,
            feedback=feedback.result.score if feedback.result.valid else None,
            final=final.result.score if is_ranked else None,
            interval=final.result.interval if is_ranked else None,
            seconds=final.result.seconds,
            time_share=round(max(each.result.seconds / on.limits.seconds for on, each in self.judged), 3),
            memory_share=max(memory, default=None),
            size_share=round(
                sum(map(len, self.submission.files.values())) / 1024 / cohort.limits.submission_kib, 3
            ),
        )


def _try(judge: Judge, score_locally: LocalScorer, name: str, cohorts: list[CohortSpec]) -> Tried:
    submission = read_submission(judge.task, name, cohorts[0].limits)
    progress(f"Judging {name}")
    judged = [(cohort, judge(submission, cohort)) for cohort in cohorts]
    try:
        return Tried(submission, score_locally(submission), judged)
    except CannotDo as failure:
        return Tried(submission, failure, judged)


def _what_is_missing(task: Task, cohorts: list[CohortSpec]) -> Iterator[Finding]:
    if len(cohorts) == 1:
        message = "It has no cohort `final` or `sealed`, so probing the feedback would rank runs. Add one."
        yield Finding(id="no_final", message=message, unsound=True)
    for name in (STARTER, REFERENCE):
        if name not in task.solutions:
            yield Finding(id=f"no_{name}", message=f"It has no {name}/. Add one.", unsound=True)
    if not any(map(is_trivial, task.solutions)):
        message = "It has no solutions/trivial*.py. Add each answer that ignores the signal."
        yield Finding(id="no_trivial", message=message, unsound=True)
    if cohorts[-1].synthetic:
        yield Finding(id="synthetic", message="Its data is made up, so this says nothing of real recordings.")


def _failures(tried: Sequence[Tried], main: Sequence[str]) -> Iterator[Finding]:
    for each in tried:
        for cohort, judged in each.judged:
            if not judged.result.valid:
                message = (
                    f"{each.name} is invalid on {cohort.name}: {judged.result.summary.splitlines()[0]:.300}"
                )
                yield Finding(id="invalid_solution", message=message, unsound=each.name in main)
    causes = [(each.name, str(each.local)) for each in tried if isinstance(each.local, CannotDo)]
    for cause in dict.fromkeys(cause for _, cause in causes):
        names = ", ".join(name for name, own in causes if own == cause)
        yield Finding(id="no_local_score", message=f"There is no local score for {names}. {cause}")


def _limits(rows: Sequence[AuditedSolution]) -> Iterator[Finding]:
    for row in rows:
        if row.name == REFERENCE and (row.time_share or 0) > MOST_TIME:
            message = (
                f"The reference takes {row.time_share:.0%} of its time, so it would not fit a machine half "
                "as fast. Raise limits.seconds."
            )
            yield Finding(id="reference_too_slow", message=message, unsound=True)
        shares = {"time": row.time_share, "memory": row.memory_share, "size": row.size_share}
        for limit, share in shares.items():
            if (share or 0) > NEAR_LIMIT and (row.name, limit) != (REFERENCE, "time"):
                yield Finding(id="near_limit", message=f"{row.name} takes {share:.0%} of its {limit}.")


def _is_clear(gain: Gain, scale: Scale) -> bool:
    """As for the verdict `transfers`."""
    return gain.interval[0] > scale.least_gain


def _told(gain: Gain, scale: Scale) -> str:
    return scale.show_with_interval(gain.gain, gain.interval, signed=True)


def _headroom(finals: dict[str, Sample], best_trivial: str | None, scale: Scale) -> Iterator[Finding]:
    if STARTER in finals and best_trivial:
        gain = paired_gain(finals[STARTER], finals[best_trivial], scale)
        if gain.interval[0] <= 0:
            message = (
                f"On the final cohort the starter is no better than {best_trivial}: {_told(gain, scale)}."
            )
            yield Finding(id="starter_no_better", message=message)
    if not (reference := finals.get(REFERENCE)):
        return
    for name in (name for name in finals if name == STARTER or is_trivial(name)):
        gain = paired_gain(reference, finals[name], scale)
        if not _is_clear(gain, scale):
            message = (
                f"The reference does not clearly beat {name}: its final gain is {_told(gain, scale)}, and "
                f"the whole interval must lie above {scale.least_gain:g}."
            )
            yield Finding(id="reference_no_better", message=message, unsound=True)
        elif name != STARTER and scale.rescaled(gain.against) >= NEARLY_SOLVED * scale.rescaled(
            gain.submission
        ):
            message = (
                f"{name} ignores the signal, and has {scale.show(gain.against)} to the reference's "
                f"{scale.show(gain.submission)}. Choose a metric on which a constant does badly, or if "
                "that is the scale's true start, set score.worst there."
            )
            yield Finding(id="trivial_nearly_solves", message=message, unsound=True)


def _local(row: AuditedSolution) -> float | None:
    """What an agent would steer by."""
    return row.local if row.local_final is None else row.local_final


def _orderings(
    rows: Sequence[AuditedSolution],
    finals: dict[str, Sample],
    figure: Callable[[AuditedSolution], float | None],
    scale: Scale,
) -> dict[tuple[str, str], bool]:
    """For each pair whose first is clearly better on the final cohort: whether the figure misleads."""
    figures = {row.name: value for row in rows if row.name in finals and (value := figure(row)) is not None}
    return {
        (better, worse): scale.sign * (figures[worse] - figures[better]) > 0
        for better, worse in itertools.permutations(figures, 2)
        if _is_clear(paired_gain(finals[better], finals[worse], scale), scale)
    }


def _misleading(orderings: dict[tuple[str, str], bool], kind: str) -> Iterator[Finding]:
    if wrong := [f"{worse} to {better}" for (better, worse), misleads in orderings.items() if misleads]:
        message = (
            f"The {kind} score prefers the clearly worse solution in {len(wrong)} of {len(orderings)} pairs, "
            f"such as {', and '.join(wrong[:3])}."
        )
        yield Finding(id=f"{kind}_misleads", message=message)


def _resolves(finals: dict[str, Sample], scale: Scale) -> float | None:
    """By the reference and its nearest rival, which are most like two runs that compete."""
    if not (reference := finals.get(REFERENCE)):
        return None
    rivals = sorted(finals.values(), key=lambda rival: abs(rival.score - reference.score))
    gains = (scale.rounded(resolution.smallest_gain(reference, rival, scale)) for rival in rivals)
    return next(filter(None, gains), None)


def audit_task(judge: Judge, score_locally: LocalScorer, names: Sequence[str]) -> TaskAudit:
    task, scale = judge.task, judge.task.scale
    cohorts = [task.official, *filter(None, [task.final])]
    tried = [_try(judge, score_locally, name, cohorts) for name in names]
    rows = [each.row(has_final=bool(task.final)) for each in tried]
    ranked = [each for each in tried if each.is_valid and task.final]
    finals = {each.name: each.final for each in ranked}
    trivial = max(filter(is_trivial, finals), key=lambda name: scale.sign * finals[name].score, default=None)
    room = paired_gain(finals[REFERENCE], finals[trivial], scale) if trivial and REFERENCE in finals else None
    resamples = ranked[0].judged[-1][1].resamples if ranked else None
    resolves, patients = _resolves(finals, scale), len(resamples.subjects) if resamples else None
    locally = _orderings(rows, finals, _local, scale)
    findings = [
        *_what_is_missing(task, cohorts),
        *_failures(tried, main_solutions(task)),
        *_headroom(finals, trivial, scale),
        *_limits(rows),
        *_misleading(locally, "local"),
        *_misleading(_orderings(rows, finals, lambda row: row.feedback, scale), "feedback"),
    ]
    needs = []
    if resolves and patients:
        smaller = sorted(
            {scale.rounded(resolves / 2), min(scale.least_gain, resolves)} - {resolves, 0}, reverse=True
        )
        needs = [
            Need(gain=gain, patients=resolution.patients_for(gain, resolves, patients)) for gain in smaller
        ]
    if room and resolves and 0 < room.gain < 2 * resolves:
        message = (
            f"The final cohort shows gains from {scale.show(resolves)}, which is over half of all the room. "
            "Give it more patients."
        )
        findings.append(Finding(id="coarse", message=message))
    return TaskAudit(
        **(tried[0].judged[-1][1].result.identified() if tried else {"scale": scale}),
        task=task.id,
        sound=not any(finding.unsound for finding in findings),
        findings=sorted(findings, key=lambda finding: not finding.unsound),
        solutions=rows,
        room=room,
        patients=patients,
        resolves=resolves,
        needs=needs,
        local_leads=not any(locally.values()) if locally else None,
    )
