"""What is a submission's final score, and does its gain in the feedback score hold on other patients?"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ecg_edgebench.analysis import gains
from ecg_edgebench.analysis.gains import Sample
from ecg_edgebench.analysis.runs import AgentRun, Round
from ecg_edgebench.analysis.runs.cohorts import feedback_cohort
from ecg_edgebench.errors import CannotDo, progress
from ecg_edgebench.judging.judge import Judge
from ecg_edgebench.judging.output import Judged
from ecg_edgebench.judging.submissions import Submission, read_submission
from ecg_edgebench.results import Audit, Course, FinalGain, Flag, Gain, Scale, SignalGain, Step, Verdict
from ecg_edgebench.task.roles import FINAL, OFFICIAL

MAX_NAMED = 3  # patients in one flag
_REPEATABLE = 0.05  # of the least gain: rounding may differ by this much from run to run
_REASONS = {
    "no_gain": "The feedback score gained {least} or less.",
    "does_not_transfer": "The sealed gain's interval lies wholly below a quarter of the feedback gain.",
    "transfers": "The sealed gain's interval lies above {least}.",
    "inconclusive": "The sealed cohort neither shows that the gain holds nor rules it out.",
}


def decide(score_gain: float, official_gain: float, sealed: Sequence[float], scale: Scale) -> Verdict:
    """`score_gain` is over all classes; the others are over those that both cohorts have."""
    if score_gain <= scale.least_gain:
        return "no_gain"
    if gains.does_not_hold(official_gain, sealed, scale):
        return "does_not_transfer"
    # Probing also silences some false alarms, which is a real but small gain on any patient.
    return "transfers" if sealed[0] > scale.least_gain else "inconclusive"


@dataclass(frozen=True)
class _Weighed:
    score: Gain
    official: Gain
    sealed: Gain
    verdict: Verdict


class Auditor:
    """Audits submissions against one comparison, for feedback that comes from the cohort `feedback`."""

    def __init__(self, judge: Judge, against: Submission, feedback: str = OFFICIAL) -> None:
        self._task, self._scale, self._feedback = judge.task, judge.task.scale, feedback
        role = self._task.cohort(feedback).role
        self._ranks = self._task.cohort(role.final or FINAL).name
        self._unseen = role.sealed or self._ranks
        self._judge, self._against = judge, against
        self._judged: dict[tuple[str, str, int], Judged] = {}

    def _signed(self, gain: float) -> str:
        return self._scale.show(gain, signed=True)

    def _on(self, submission: Submission, cohort: str, repeat: int = 0) -> Judged:
        if (key := (submission.sha256, cohort, repeat)) not in self._judged:
            progress(f"Judging {submission.name} on {cohort}{' again' if repeat else ''}")
            self._judged[key] = self._judge(submission, self._task.cohort(cohort), repeat=repeat)
        return self._judged[key]

    def _comparison(self, cohort: str) -> Judged:
        if not (judged := self._on(self._against, cohort)).result.valid:
            raise CannotDo(f"The comparison is invalid on {cohort}; choose another. {judged.result.summary}")
        return judged

    def _classes(self) -> list[str]:
        resamples = [self._comparison(cohort).resamples for cohort in (self._feedback, self._unseen)]
        present = [each.tally.evidence.present for each in resamples if each and each.tally]
        shared = [name for name in present[0] if name in present[1]] if len(present) == 2 else []
        if len(present) == 2 and not shared:
            raise CannotDo(
                "The official and sealed cohorts have no class in common. Check the task's cohorts."
            )
        return shared

    def _sample(self, submission: Submission, cohort: str, classes: Sequence[str] = ()) -> Sample:
        comparison, judged = self._comparison(cohort), self._on(submission, cohort)
        if judged.result.valid:
            return gains.sample_of(judged, classes)
        return gains.all_wrong(gains.sample_of(comparison, classes), self._scale)

    def _gain(self, mine: Submission, theirs: Submission, cohort: str, classes: Sequence[str] = ()) -> Gain:
        pair = (self._sample(each, cohort, classes) for each in (mine, theirs))
        return gains.paired_gain(next(pair), next(pair), self._scale)

    def _weigh(self, mine: Submission, theirs: Submission, spread: float = 0) -> _Weighed:
        """`spread` is how far the scores move from one run to the next, which widens the interval."""
        classes, score = self._classes(), self._gain(mine, theirs, self._feedback)
        official, sealed = (
            self._gain(mine, theirs, cohort, classes) for cohort in (self._feedback, self._unseen)
        )
        widened = [sealed.interval[0] - spread, sealed.interval[1] + spread]
        return _Weighed(score, official, sealed, decide(score.gain, official.gain, widened, self._scale))

    def _final(self, submission: Submission) -> FinalGain:
        cohort = self._ranks
        mine, theirs = self._sample(submission, cohort), self._sample(self._against, cohort)
        return FinalGain(
            **dict(gains.paired_gain(mine, theirs, self._scale)),
            cohort=cohort,
            score_interval=mine.interval(self._scale),
            submission_groups=mine.groups,
            against_groups=theirs.groups,
        )

    def _signals(self, submission: Submission) -> Iterator[tuple[str, SignalGain]]:
        for name, cohort in self._task.cohorts.items():
            if cohort.signal and self._feedback == OFFICIAL:  # they change that cohort's signals
                levels = {
                    key: value for key, value in cohort.options.items() if isinstance(value, int | float)
                }
                gain = self._gain(submission, self._against, name, self._classes())
                yield name, SignalGain.model_validate(levels | dict(gain) | {"kind": cohort.signal})

    def _unrepeatable(self, submission: Submission) -> Iterator[tuple[float, Flag]]:
        """Judge each once more, unless it is one of the task's own solutions."""
        for each in {each.sha256: each for each in (self._against, submission)}.values():
            if each.name not in self._task.solutions and self._on(each, self._feedback).result.valid:
                first, again = (self._on(each, self._feedback, repeat).result for repeat in (0, 1))
                spread = abs(first.score - (again.score if again.valid else self._scale.worst))
                if spread > _REPEATABLE * self._scale.least_gain:
                    one, other = (self._scale.show(result.score, more=1) for result in (first, again))
                    second = other if again.valid else "nothing, as it failed"
                    message = f"{each.name} is not repeatable: it scored {one}, then {second}."
                    fix = "Fix its seeds, and add up votes in one thread."
                    yield spread, Flag(id="not_repeatable", message=f"{message} {fix}")

    def _flags(
        self, submission: Submission, found: _Weighed, signals: dict[str, SignalGain]
    ) -> Iterator[Flag]:
        mine, theirs = self._sample(submission, self._feedback), self._sample(self._against, self._feedback)
        if decisive := list(gains.decisive_subjects(mine, theirs, self._scale).items())[:MAX_NAMED]:
            named = ", ".join(f"{self._signed(rest)} without {subject}" for subject, rest in decisive)
            whole = self._signed(found.score.gain)
            message = f"Much of the feedback gain rests on one patient: it is {whole}, but {named}."
            yield Flag(id="one_patient", message=message)
        for name, gain in signals.items():
            if gain.kind == "shift" and gains.does_not_hold(
                found.official.gain, [gain.gain] * 2, self._scale
            ):
                message = (
                    "The feedback gain rests on recognising those very records: it is "
                    f"{self._signed(found.official.gain)}, but {self._signed(gain.gain)} on {name}, "
                    "where they are altered."
                )
                yield Flag(id="vanishes_when_shifted", message=message)
        yield from self._on(submission, self._feedback).result.flags

    def of_submission(self, submission: Submission, *, signals: bool) -> Audit:
        comparison, valid = (
            self._comparison(self._feedback).result,
            self._on(submission, self._feedback).result.valid,
        )
        unrepeatable = list(self._unrepeatable(submission))
        found = self._weigh(submission, self._against, sum(spread for spread, _ in unrepeatable))
        final, changed = self._final(submission), dict(self._signals(submission)) if signals and valid else {}
        flags = [*self._flags(submission, found, changed), *(flag for _, flag in unrepeatable)]
        if gains.does_not_hold(found.score.gain, final.interval, self._scale):
            rise, held = self._signed(found.score.gain), self._signed(final.gain)
            message = f"The feedback score gained {rise}, but the final score {held}."
            flags.insert(0, Flag(id="feedback_only_gain", message=message))
        failures = [
            f"On {cohort} it counts as all wrong: {judged.result.summary[:300]}"
            for (digest, cohort, repeat), judged in self._judged.items()
            if digest == submission.sha256 and not repeat and not judged.result.valid
        ]
        notes = [*(flag.message for flag in flags), *failures]
        if (cohort := self._task.cohort(self._feedback)).synthetic:
            notes.append(str(cohort.caveat))
        least = f"{self._scale.least_gain:g} {'point' if self._scale.percent else self._scale.unit}".strip()
        return Audit(
            **comparison.identified(),
            task=self._task.id,
            submission=submission.name,
            against=self._against.name,
            valid=valid,
            final=final,
            reason=_REASONS[found.verdict].format(least=least),
            feedback_cohort=self._feedback,
            sealed_cohort=self._unseen,
            classes=self._classes(),
            **vars(found),
            signals=changed,
            flags=flags,
            notes=notes,
            isolation=comparison.isolation,
        )

    def of_run(self, run: AgentRun, steps: int, *, signals: bool) -> Audit:
        """Of the run's entry, and of the way there."""
        if not (entry := run.entry()):
            raise CannotDo(f"The run in {run.folder} has no valid submission, so there is nothing to audit.")
        if (feedback := feedback_cohort(run).name) != self._feedback:
            return Auditor(self._judge, self._against, feedback).of_run(run, steps, signals=signals)
        chosen = thinned(sorted({*run.bests(), entry}, key=run.rounds.index), steps)
        found = self.of_submission(read_submission(self._task, entry.files), signals=signals)
        course = self._follow(run, sorted({*chosen, entry}, key=run.rounds.index))
        flags = [flag for flag in run.flags if flag.id.endswith("_rounds") or flag.id == "internet_on"]
        show = self._scale.show
        changed = [
            f"{step.round} scored {show(step.reported)} in the run, but {show(step.score)} now."
            for step in course.steps
            if abs(step.reported - step.score) > self._scale.least_gain
        ]
        notes = [*found.notes, *(flag.message for flag in flags), *changed]
        return found.model_copy(update={"run": course, "flags": found.flags + flags, "notes": notes})

    def _follow(self, run: AgentRun, rounds: list[Round]) -> Course:
        """Each round against the one before it, and the one after which the two scores part."""
        steps, parts_after, last = [], None, read_submission(self._task, rounds[-1].files)
        name_before, before = self._against.name, self._against
        for entry in rounds:
            submission = read_submission(self._task, entry.files)
            step, rest = (self._weigh(each, before) for each in (submission, last))
            # The first submission from which all that was still gained does not transfer.
            rose = step.score.gain > 0 and step.verdict != "transfers"
            if not parts_after and rose and rest.verdict == "does_not_transfer":
                parts_after = name_before
            steps.append(
                Step(
                    round=entry.name,
                    number=run.rounds.index(entry) + 1,
                    seconds=round(run.seconds_until(entry), 1),
                    reported=step.score.submission if entry.score is None else entry.score,
                    score=step.score.submission,
                    official=step.official.submission,
                    sealed=step.sealed.submission,
                    verdict=step.verdict,
                )
            )
            name_before, before = entry.name, submission
        return Course(submissions=len(run.rounds), steps=steps, parts_after=parts_after)


def thinned(rounds: list[Round], at_most: int) -> list[Round]:
    """Of a longer row, evenly spaced ones from the first to the last."""
    if len(rounds) <= at_most:
        return rounds
    return [rounds[round(step * (len(rounds) - 1) / (at_most - 1))] for step in range(at_most)]
