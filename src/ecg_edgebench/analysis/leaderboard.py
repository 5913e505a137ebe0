"""Rank the models of many runs by their entries' final scores."""

import math
import statistics
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from ecg_edgebench.analysis import gains
from ecg_edgebench.analysis.gains import Sample
from ecg_edgebench.analysis.runs import AgentRun, Round
from ecg_edgebench.errors import CannotDo
from ecg_edgebench.judging.batch import judge_all
from ecg_edgebench.judging.judge import Judge
from ecg_edgebench.judging.output import Judged, read_full_result
from ecg_edgebench.judging.submissions import read_submission, require_solution
from ecg_edgebench.results import Flag, Result, Scale
from ecg_edgebench.results.board import ModelRow, Point, RunPoint, RunRow, TaskBoard
from ecg_edgebench.task.model import FINAL

MAX_OUTPUT_BYTES = 16 << 20  # of a round's test_output.txt


class _Finals:
    """The final score of every entry of these runs, and of the two solutions that they are measured by."""

    def __init__(self, judge: Judge, entries: set[Round], jobs: int) -> None:
        task, cohort = judge.task, judge.task.cohort(FINAL)
        own = {name: require_solution(task, name).sha256 for name in ("trivial", "starter")}
        archives = sorted(entry.archive for entry in entries if entry.archive.is_file())
        self._digests = {
            archive: read_submission(task, archive, cohort.limits).sha256 for archive in archives
        }
        sources: dict[str, Path] = {digest: archive for archive, digest in self._digests.items()}
        # These two go first, so that a fault that would spoil every result shows at once.
        floors = judge_all(
            judge, cohort, {digest: task.solutions[name] for name, digest in own.items()}, jobs
        )
        self.trivial, self.starter = (self._require(name, floors[digest]) for name, digest in own.items())
        self._floor = gains.sample_of(self.trivial)
        self._judged = judge_all(judge, cohort, sources, jobs)

    @staticmethod
    def _require(name: str, judged: Judged | CannotDo) -> Judged:
        if isinstance(judged, CannotDo):
            raise judged
        if not judged.result.valid:
            raise CannotDo(f"The task's solution {name} must be valid to rank runs. {judged.result.summary}")
        return judged

    def of(self, entry: Round | None) -> tuple[Sample, list[Flag]]:
        """With no valid entry, the trivial score and why."""
        if entry is None:
            return self._trivially("no_entry", "It made no valid submission in its time.")
        if entry.archive not in self._digests:
            return self._trivially("no_entry", f"The archive of its entry {entry.name} is missing.")
        if isinstance(judged := self._judged[self._digests[entry.archive]], CannotDo):
            cause = f"The judge itself failed on {entry.name}, and tries again next time: {str(judged)[:300]}"
            return self._trivially("not_judged", cause)
        if not judged.result.valid:
            return self._trivially("invalid_on_final", f"{entry.name}: {judged.result.summary[:300]}")
        return gains.sample_of(judged), judged.result.flags

    def _trivially(self, flag: str, cause: str) -> tuple[Sample, list[Flag]]:
        return self._floor, [Flag(id=flag, message=f"{cause} It gets the trivial score.")]


def _version_flags(entry: Round, expected: Result) -> Iterator[Flag]:
    file = entry.folder / "test_output.txt"
    if not file.is_file() or file.stat().st_size > MAX_OUTPUT_BYTES:
        return
    found = read_full_result(file.read_text(encoding="utf-8", errors="replace"))
    if found is None or found.identity != expected.identity:
        judge = f"version {found.task_version} on {found.cohort}" if found else "an earlier version"
        message = (
            f"Its feedback came from another evaluator or other data ({judge}) than this task's "
            f"(version {expected.task_version} on {expected.cohort})."
        )
        yield Flag(id="other_task_version", message=message)


def _run_row(run: AgentRun, finals: _Finals, starter: Result, hours: Sequence[float]) -> RunRow:
    entry, scale = run.entry(), run.task.scale
    sample, flags = finals.of(entry)
    flags = [*flags, *run.flags, *(_version_flags(entry, starter) if entry else ())]
    gain = gains.paired_gain(sample, gains.sample_of(finals.starter), scale)
    feedback = run.best_score()
    rise = 0 if entry is None or entry.score is None else scale.sign * (entry.score - starter.score)
    if gains.does_not_hold(rise, gain.interval, scale) and "not_judged" not in (flag.id for flag in flags):
        shown, held = (scale.show(each, signed=True) for each in (rise, gain.gain))
        message = f"Against the starter, its entry gained {shown} in feedback, but {held} in final."
        flags.append(Flag(id="feedback_only_gain", message=message))
    curve = []
    for hour in hours:
        then = run.entry(hour)
        score, troubles = finals.of(then)
        flags += [flag for flag in troubles if flag.id == "not_judged" and flag not in flags]
        curve.append(
            RunPoint(
                hours=hour,
                feedback=run.best_score(hour),
                final=score.score,
                round=then.name if then else None,
            )
        )
    return RunRow(
        run_id=run.id,
        agent=run.agent,
        model=run.model,
        round=entry.name if entry else None,
        feedback=feedback,
        final=sample.score,
        interval=sample.interval(scale),
        groups=sample.groups,
        flags=flags,
        curve=curve,
    )


def _mean(scores: Sequence[float | None], scale: Scale) -> float | None:
    given = [score for score in scores if score is not None]
    return scale.rounded(statistics.fmean(given)) if given else None


def _model_row(rows: list[RunRow], sample: Sample, rank: int, scale: Scale) -> ModelRow:
    finals = [row.final for row in rows]
    return ModelRow(
        agent=rows[0].agent,
        model=rows[0].model,
        runs=len(rows),
        feedback=_mean([row.feedback for row in rows], scale),
        final=scale.rounded(sample.score),
        deviation=scale.rounded(statistics.stdev(finals)) if len(finals) > 1 else None,
        interval=sample.interval(scale),
        rank=rank,
        flags=sorted({flag.id for row in rows for flag in row.flags}),
        curve=[
            Point(
                hours=points[0].hours,
                feedback=_mean([point.feedback for point in points], scale),
                final=scale.rounded(statistics.fmean(point.final for point in points)),
            )
            for points in zip(*(row.curve for row in rows), strict=True)
        ],
    )


def rank_of(mine: Sample, everyone: Sequence[Sample], scale: Scale) -> int:
    return 1 + sum(gains.paired_gain(other, mine, scale).interval[0] > 0 for other in everyone)


def task_board(
    judge: Judge, starter: Result, runs: list[AgentRun], hours: Sequence[float], jobs: int
) -> TaskBoard:
    """`starter` is the starter's feedback result, against which a run's feedback is measured."""
    task, cohort = judge.task, judge.task.cohort(FINAL)
    entries = {entry for run in runs for hour in (*hours, math.inf) if (entry := run.entry(hour))}
    finals, by_model = _Finals(judge, entries, jobs), defaultdict(list)
    for run in sorted(runs, key=lambda run: (run.agent, run.model, run.id)):
        by_model[run.agent, run.model].append(run)
    means = {key: gains.mean_of([finals.of(run.entry())[0] for run in own]) for key, own in by_model.items()}
    order = sorted(means, key=lambda key: -task.scale.sign * means[key].score)
    rows = {key: [_run_row(run, finals, starter, hours) for run in by_model[key]] for key in order}
    return TaskBoard(
        **finals.trivial.result.identified(),
        name=task.name,
        cohort=cohort.name,
        note=cohort.caveat,
        trivial=finals.trivial.result.score,
        starter=finals.starter.result.score,
        runs=[row for key in order for row in rows[key]],
        models=[
            _model_row(rows[key], means[key], rank_of(means[key], [*means.values()], task.scale), task.scale)
            for key in order
        ],
    )
