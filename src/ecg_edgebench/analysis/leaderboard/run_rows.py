"""One run's row: its scores, its flags, and whether it counts."""

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from ecg_edgebench.analysis import gains
from ecg_edgebench.analysis.gains import Sample
from ecg_edgebench.analysis.leaderboard.finals import INVALID, NOT_JUDGED, Final, Finals
from ecg_edgebench.analysis.runs import AgentRun, Contestant, Round
from ecg_edgebench.analysis.runs.leftovers import result_in
from ecg_edgebench.analysis.runs.model import NO_COHORT, NOT_STARTED
from ecg_edgebench.results import Flag, Result
from ecg_edgebench.results.board import RunPoint, RunRow, entry_file

# A run with one of these flags is never counted, and the board is incomplete until it is mended or excluded.
_UNCOUNTABLE = {
    NOT_STARTED: "never reached the agent",
    NOT_JUDGED: "not judged, through no fault of its own",
    NO_COHORT: "its cohort is unknown",
}
_NOT_STRICT = {"internet_on", "other_settings", "no_settings", "other_task_version", "other_model", "stopped"}


@dataclass(frozen=True)
class Rules:
    """What the maintainer asks for."""

    hours: Sequence[float]
    exclude: Collection[str] = ()
    strict: bool = False
    with_reference: bool = True


@dataclass(frozen=True)
class ScoredRun:
    contestant: Contestant
    row: RunRow
    counted: Sample | None
    pending: bool  # whether the board lacks something of it


def entries_of(run: AgentRun, rules: Rules) -> set[Round]:
    return {entry for hour in (*rules.hours, math.inf) if (entry := run.entry(hour))}


def _version_flags(entry: Round | None, expected: Result) -> Iterator[Flag]:
    if entry is None or entry.output is None or not entry.output.is_file():
        return
    if (found := result_in(entry.output)) is None:
        judge = "an earlier version of the task" if entry.score is not None else None
    elif (found.task_version, found.cohort) != (expected.task_version, expected.cohort):
        judge = f"version {found.task_version} on {found.cohort}"
    elif found.data_sha256 != expected.data_sha256:
        judge = "other data"
    else:
        judge = "another evaluator or other limits" if found.identity != expected.identity else None
    if judge:
        now = f"version {expected.task_version} on {expected.cohort}"
        yield Flag(
            id="other_task_version", message=f"Its feedback came from {judge}. The task now has {now}."
        )


def _gain_flags(run: AgentRun, sample: Sample | None, finals: Finals, starter: Result) -> Iterator[Flag]:
    entry, scale = run.entry(), run.task.scale
    if sample and entry and entry.score is not None:
        rise = scale.sign * (entry.score - starter.score)
        gain = gains.paired_gain(sample, finals.anchors["starter"], scale)
        if gains.does_not_hold(rise, gain.interval, scale):
            shown, held = (scale.show(each, signed=True) for each in (rise, gain.gain))
            message = f"Against the starter, its entry gained {shown} in feedback, but {held} in final."
            yield Flag(id="feedback_only_gain", message=message)


def _curve_flags(run: AgentRun, finals: Finals, rules: Rules) -> Iterator[Flag]:
    for entry in sorted(entries_of(run, rules) - {run.entry()}, key=run.rounds.index):
        if trouble := finals.of(entry).trouble:
            flag = "earlier_entry_invalid" if trouble.id == INVALID else "earlier_entry_not_judged"
            yield Flag(id=flag, message=f"On its curve: {trouble.message}")


def _left_out(run: AgentRun, flags: list[Flag], final: Final, rules: Rules) -> str | None:
    ids = {flag.id for flag in flags}
    if not run.names.isdisjoint(rules.exclude):
        return "excluded by the maintainer"
    if reason := next((reason for flag, reason in _UNCOUNTABLE.items() if flag in ids), None):
        return reason
    broken = sorted(ids & _NOT_STRICT | {flag.id for flag in final.breaches})
    return f"strict ranking: {', '.join(broken)}" if rules.strict and broken else None


def score_run(run: AgentRun, finals: Finals, starter: Result, rules: Rules) -> ScoredRun:
    """`starter` is the starter's feedback result, against which a run's feedback is measured."""

    def final_of(entry: Round | None) -> Final:
        return finals.of(entry) if run.started else Final(None)

    def point(hour: float) -> RunPoint:
        sample = final_of(then := run.entry(hour)).sample
        score, name = sample.score if sample else None, then.name if then else None
        return RunPoint(hours=hour, feedback=run.best_score(hour), final=score, round=name)

    final = final_of(entry := run.entry())
    sample, digest = final.sample, finals.digest_of(entry)
    flags = [
        *filter(None, [final.trouble]),
        *final.breaches,
        *run.flags,
        *_version_flags(entry, starter),
        *_gain_flags(run, sample, finals, starter),
        *_curve_flags(run, finals, rules),
    ]
    left_out = _left_out(run, flags, final, rules)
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
        seconds=run.seconds and round(run.seconds, 1),
        submissions=sum(each.own for each in run.rounds),
        tokens=run.tokens,
        flags=flags,
        curve=[point(hour) for hour in rules.hours],
    )
    pending = left_out in _UNCOUNTABLE.values() if left_out else any(p.final is None for p in row.curve)
    return ScoredRun(run.contestant, row, None if left_out else sample, pending)
