"""One run's row: its scores, its flags, and whether it counts on this board."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass

from ecg_edgebench.analysis import gains
from ecg_edgebench.analysis.gains import Sample
from ecg_edgebench.analysis.leaderboard.finals import INVALID, NOT_JUDGED, Final, Finals
from ecg_edgebench.analysis.leaderboard.rules import Rules
from ecg_edgebench.analysis.runs import AgentRun, Round, verdict
from ecg_edgebench.analysis.runs.log_files import result_in
from ecg_edgebench.analysis.runs.model import DAMAGED, RUNNING
from ecg_edgebench.files import sha256
from ecg_edgebench.results import Flag, Result
from ecg_edgebench.results.board import PAGES, RunPoint, RunRow, RunSettings, entry_file

_NOT_WORTH_JUDGING = (*verdict.UNSCORABLE, RUNNING, DAMAGED, verdict.NO_VERSION)


@dataclass(frozen=True)
class Candidate:
    """A run, with what is known against it before its entries are judged."""

    run: AgentRun
    flags: list[Flag]
    against: list[str]  # the ids of those that keep it from counting
    exclusion: str | None

    @classmethod
    def of(cls, run: AgentRun, settings: RunSettings, rules: Rules) -> "Candidate":
        unlike = verdict.against_settings(run, settings) if run.started else []
        against = verdict.against(run, rules.counting) + [f for f in unlike if f.id not in rules.counting]
        return cls(run, verdict.flags_of(run) + unlike, [flag.id for flag in against], rules.exclusion(run))

    def entries(self, rules: Rules) -> set[Round]:
        """Those to judge. A run that does not count has no curve, since each point takes a judging."""
        if any(flag in _NOT_WORTH_JUDGING for flag in self.against):
            return set()
        hours = () if self.against or self.exclusion else rules.hours
        return {entry for hour in (*hours, math.inf) if (entry := self.run.entry(hour))}


@dataclass(frozen=True)
class ScoredRun:
    run: AgentRun
    row: RunRow
    counted: Sample | None
    lost: bool  # its model is a run short, through no fault of its own
    unjudged: bool  # the next call has something of it to judge


def _judge_flags(entry: Round | None, expected: Result) -> Iterator[Flag]:
    if entry is None or entry.output is None or not entry.output.is_file():
        return
    if (found := result_in(entry.output)) is None:
        judge = "an earlier version of the task" if entry.score is not None else None
    elif (found.task_version, found.cohort) != (expected.task_version, expected.cohort):
        judge = f"version {found.task_version} on {found.cohort}"
    else:
        judge = "other data" if found.data_sha256 != expected.data_sha256 else None
    if judge:
        now = f"version {expected.task_version} on {expected.cohort}"
        yield Flag(id="other_feedback", message=f"Its feedback came from {judge}. The task now has {now}.")


def _gain_flags(run: AgentRun, final: Final, finals: Finals, starter: Result) -> Iterator[Flag]:
    entry, scale = run.entry(), run.task.scale
    if final.sample and not final.trouble and entry and entry.score is not None:
        rise = scale.sign * (entry.score - starter.score)
        gain = gains.paired_gain(final.sample, finals.anchors["starter"], scale)
        if gains.does_not_hold(rise, gain.interval, scale):
            shown, held = (scale.show(each, signed=True) for each in (rise, gain.gain))
            message = f"Against the starter, its entry gained {shown} in feedback, but {held} in final."
            yield Flag(id="feedback_only_gain", message=message)


def _curve_flags(run: AgentRun, judged: dict[Round | None, Final]) -> Iterator[Flag]:
    for entry in run.rounds:
        if entry in judged and entry != run.entry() and (trouble := judged[entry].trouble):
            flag = "earlier_entry_invalid" if trouble.id == INVALID else "earlier_entry_not_judged"
            yield Flag(id=flag, message=f"On its curve: {trouble.message}")


def _left_out(candidate: Candidate, final: Final, rules: Rules) -> str | None:
    breaches = [flag.id for flag in final.breaches if flag.id not in rules.counting]
    if candidate.exclusion:
        return candidate.exclusion
    if cause := next(iter(candidate.against + breaches), None):
        return verdict.CAUSES.get(cause, f"its evaluator raised {cause}")
    return "not judged, through no fault of its own" if final.sample is None else None


def _page(run: AgentRun) -> str:
    """A run's id can hold anything, and two runs can share one."""
    known_by = [run.id, run.contestant, run.started_at or str(run.folder)]
    plain = re.sub(r"[^A-Za-z0-9_-]+", "-", run.id)[:60].strip("-")
    return f"{PAGES}/{run.task.id}/{plain}-{sha256(ascii(known_by))[:8]}.html"


def score_run(candidate: Candidate, finals: Finals, starter: Result, rules: Rules) -> ScoredRun:
    """`starter` is the starter's feedback result, against which a run's feedback is measured."""
    run, fair = candidate.run, not candidate.against and not candidate.exclusion
    judged: dict[Round | None, Final] = {each: finals.of(each) for each in candidate.entries(rules)}
    if not candidate.against:  # only a fair trial earns the trivial score
        judged[None] = finals.of(None)

    def point(hour: float) -> RunPoint:
        sample = judged.get(then := run.entry(hour), Final(None)).sample
        score, name = sample.score if sample else None, then.name if then else None
        return RunPoint(hours=hour, feedback=run.best_score(hour), final=score, round=name)

    final = judged.get(entry := run.entry(), Final(None))
    sample, digest, left_out = final.sample, finals.digest_of(entry), _left_out(candidate, final, rules)
    raised = {flag.id for flag in candidate.flags}
    flags = [
        *filter(None, [final.trouble]),
        *(flag for flag in final.breaches if flag.id not in raised),
        *candidate.flags,
        *_judge_flags(entry, starter),
        *_gain_flags(run, final, finals, starter),
        *_curve_flags(run, judged),
    ]
    causes = candidate.against
    again = f"ecg-edgebench judge {run.task.id} {entry_file(digest or '')} --cohort {finals.cohort.name}"
    row = RunRow(
        **run.contestant._asdict(),
        run_id=run.id,
        counted=not left_out,
        left_out=left_out,
        round=entry.name if entry else None,
        entry_sha256=digest,
        command=again if digest and not left_out else None,
        feedback=run.best_score(),
        final=sample.score if sample else None,
        interval=sample.interval(run.task.scale) if sample else None,
        groups=sample.groups if sample else {},
        classes=sample.classes if sample else {},
        seconds=run.seconds and round(run.seconds, 1),
        submissions=sum(each.own for each in run.rounds),
        tokens=run.tokens,
        usage=run.usage,
        dollars=run.dollars,
        metered=run.cost.metered,
        lost_seconds=round(run.lost_seconds, 1),
        settings=run.settings,
        agent_version=run.agent_version,
        started_by=run.command,
        page=_page(run),
        flags=sorted(flags, key=lambda flag: causes.index(flag.id) if flag.id in causes else len(causes)),
        curve=[point(hour) for hour in rules.hours],
    )
    return ScoredRun(
        run,
        row,
        None if left_out else sample,
        lost=not candidate.exclusion and any(flag in verdict.LOST for flag in candidate.against),
        unjudged=fair and any(each.trouble and each.trouble.id == NOT_JUDGED for each in judged.values()),
    )
