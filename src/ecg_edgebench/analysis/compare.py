"""Several submissions on one cohort, beside the published figures."""

import dataclasses
import re
import statistics

from pydantic import JsonValue

from ecg_edgebench.analysis import gains
from ecg_edgebench.errors import progress
from ecg_edgebench.judging.judge import Judge
from ecg_edgebench.judging.output import Judged
from ecg_edgebench.judging.submissions import Submission, read_submission
from ecg_edgebench.results import ComparedRow, Comparison, Result, Scale
from ecg_edgebench.task.model import CohortSpec, Task

_SEED_LINE = re.compile(rb"^((?:\xef\xbb\xbf)?SEED[ \t]*(?::[^=\n]+)?=[ \t]*)\d[\d_]*\b", re.MULTILINE)
NO_SEED = "It has no line `SEED = n`, so there is no seed to vary, and it ran once."


def with_seeds(submission: Submission, seeds: int) -> list[Submission]:
    """One for each seed, or just itself if it has no seed to vary."""
    sources = {
        n: text for n, text in submission.files.items() if n.endswith(".py") and _SEED_LINE.search(text)
    }

    def seeded(seed: int) -> Submission:
        changed = {name: _SEED_LINE.sub(rb"\g<1>%d" % seed, text, count=1) for name, text in sources.items()}
        return dataclasses.replace(submission, files=submission.files | changed)

    return [seeded(seed) for seed in range(seeds)] if sources and seeds > 1 else [submission]


def _mean_at(results: list[Result], path: str, scale: Scale) -> float | None:
    values: list[JsonValue] = [result.metrics for result in results]
    for key in path.split("."):
        values = [value.get(key) if isinstance(value, dict) else None for value in values]
    numbers = [value for value in values if isinstance(value, int | float)]
    return scale.rounded(statistics.fmean(numbers)) if len(numbers) == len(values) else None


def _row(task: Task, label: str, runs: list[Judged], seeds: int) -> ComparedRow:
    results = [run.result for run in runs]
    names = {"label": label, "submission": results[0].submission, "cohort": results[0].cohort}
    if failed := next((result for result in results if not result.valid), None):
        return ComparedRow.model_validate(
            names | {"valid": False, "score": failed.score, "summary": failed.summary}
        )
    scores, scale, unseeded = [result.score for result in results], task.scale, len(runs) < seeds
    deviation = scale.rounded(statistics.stdev(scores)) if len(scores) > 1 else 0.0
    figures = {
        "valid": True,
        "score": scale.rounded(statistics.fmean(scores)),
        "interval": gains.mean_of([gains.sample_of(run) for run in runs]).interval(scale),
        "scores": scores,
        "deviation": None if unseeded else deviation,
        "columns": {title: _mean_at(results, path, scale) for title, path in task.compare.columns.items()},
        "summary": NO_SEED if unseeded else None,
    }
    return ComparedRow.model_validate(names | figures)


def comparison(judge: Judge, named: list[str], cohort: CohortSpec, seeds: int | None) -> Comparison:
    task = judge.task
    planned = [(name, name, cohort) for name in named or task.ladder]
    if not named and cohort is task.official:
        for also in task.compare.also:
            planned.append(
                (also.label or f"{also.solution} on {also.cohort}", also.solution, task.cohort(also.cohort))
            )
    seeds = seeds or (1 if named else task.compare.seeds)
    read = [
        (label, read_submission(task, name, on.limits), on) for label, name, on in planned
    ]  # before long work
    judged = []
    for label, submission, on in read:
        progress(f"Judging {label}")
        judged.append((label, [judge(each, on) for each in with_seeds(submission, seeds)]))
    return Comparison(
        **judged[0][1][0].result.identified(),
        task=task.id,
        cohort=cohort.name,
        note=cohort.caveat,
        seeds=seeds,
        columns=list(task.compare.columns),
        rows=[_row(task, label, runs, seeds) for label, runs in judged],
        published=task.published_for(cohort),
    )
