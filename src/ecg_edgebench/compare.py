"""Several submissions on one cohort, beside the published figures."""

import re
from pathlib import Path
from typing import Any

import numpy as np

from ecg_edgebench import local, submissions
from ecg_edgebench.errors import progress
from ecg_edgebench.files import temporary_folder
from ecg_edgebench.manifest import OFFICIAL, Cohort, Task
from ecg_edgebench.statistics import interval

_SEED_LINE = re.compile(rb"^SEED = \d+", re.MULTILINE)


def _seeded_runs(task: Task, submission: str, cohort: Cohort, seeds: int) -> list[local.Judged]:
    """One run for each seed, or just one if the submission has no `SEED = n` line."""
    first = None
    if seeds == 1 or submission not in task.solutions:  # a stranger's files are read only once they pass
        first = local.judge(task, submission, cohort)
        if seeds == 1 or not first.tally:
            return [first]
    files = submissions.read_files(task, submission, cohort.limits)
    if not any(_SEED_LINE.search(text) for name, text in files.items() if name.endswith(".py")):
        return [first or local.judge(task, submission, cohort)]
    runs = []
    for seed in range(seeds):
        with temporary_folder() as folder:
            seeded = {
                name: _SEED_LINE.sub(b"SEED = %d" % seed, text, count=1) if name.endswith(".py") else text
                for name, text in files.items()
            }
            archive = Path(folder, "seeded.tar.gz")
            archive.write_bytes(submissions.pack(seeded))
            runs.append(local.judge(task, archive, cohort))
    return runs


def _mean_at(results: list[dict[str, Any]], path: str) -> float | None:
    values: list[Any] = [result["metrics"] for result in results]
    for key in path.split("."):
        values = [value.get(key) if isinstance(value, dict) else None for value in values]
    return round(float(np.mean(values)), 4) if all(isinstance(v, int | float) for v in values) else None


def _row(task: Task, label: str, submission: str, cohort: Cohort, seeds: int) -> dict[str, Any]:
    progress(f"Judging {label}")
    runs = _seeded_runs(task, submission, cohort, seeds)
    row = {"label": label, "submission": submission, "cohort": cohort.name}
    if failed := [run for run in runs if not run.tally]:
        return row | {"valid": False, "score": 0.0, "summary": failed[0].result["summary"]}
    results = [run.result for run in runs]
    scores = [result["score"] for result in results]
    return row | {
        "valid": True,
        "score": round(float(np.mean(scores)), 4),
        "interval": interval(np.mean([run.tally.resampled_scores() for run in runs if run.tally], axis=0)),
        "scores": scores,
        "deviation": round(float(np.std(scores, ddof=1)), 4) if len(scores) > 1 else 0.0,
        "columns": {title: _mean_at(results, path) for title, path in task.compare["columns"].items()},
    }


def published_figures(task: Task, cohort: Cohort) -> list[dict[str, Any]]:
    return [] if cohort.synthetic else [{"cohort": OFFICIAL, **figure} for figure in task.published]


def comparison(task: Task, named: list[str], cohort: Cohort, seeds: int | None) -> dict[str, Any]:
    for name in named:
        submissions.locate(task, name)  # before any long work
    planned = [(name, name, cohort) for name in named or task.ladder]
    if not named and cohort.name == OFFICIAL:
        for also in task.compare["also"]:
            label = also.get("label", f"{also['solution']} on {also['cohort']}")
            planned.append((label, also["solution"], task.cohort(also["cohort"])))
    seeds = seeds or (1 if named else task.compare["seeds"])
    return {
        "format": 1,
        "task": task.id,
        "cohort": cohort.name,
        "note": cohort.caveat,
        "seeds": seeds,
        "columns": list(task.compare["columns"]),
        "rows": [_row(task, *plan, seeds) for plan in planned],
        "published": published_figures(task, cohort),
    }
