"""Score solution/ by patient-wise cross-validation, with the judge's own evaluator, checks and metric."""

import dataclasses
import functools
import sys
import tempfile
from pathlib import Path
from typing import Any

from runtime.faults import Fault
from runtime.local.folds import joined, write_subset
from runtime.local.scorer import (
    Request,
    local_trial,
    main,
    run_folds,
    save_predictions,
    show,
    show_final,
    subject_folds,
)
from runtime.scores.evidence import Evidence, Outcome
from runtime.scores.released import evidence_of, metric_name
from runtime.settings import load_settings, resolve
from runtime.subjects import distinct_subjects


def run_fold(request: Request, options: dict[str, Any], held_out: list[int]) -> tuple[Evidence, str]:
    """The evaluator gets a cohort whose hidden part is this fold, with these further options."""
    settings = load_settings()
    cohort = settings.cohort()
    records, folders, listed = cohort.records["public"], dict(cohort.folders), dict(cohort.records)
    rest = sorted(set(range(len(records))) - set(held_out))
    with tempfile.TemporaryDirectory() as folder, local_trial(request) as trial:
        for role, kept in (("public", rest), ("hidden", held_out)):
            folders[role], listed[role] = Path(folder, role), [records[at] for at in kept]
            write_subset(cohort.part("public"), records, kept, folders[role])
        for role, stand_in in (("train", "public"), ("extra", "workspace")):
            if stand_in in folders:
                folders[role], listed[role] = folders[stand_in], listed[stand_in]
        fold = dataclasses.replace(cohort, folders=folders, records=listed, options=cohort.options | options)
        outcome: Outcome = resolve("public.evaluator:evaluate")(trial, fold)
    if (evidence := evidence_of(outcome)) is None:
        raise Fault("The evaluator handed over no evidence, so its folds cannot be pooled.")
    return evidence, metric_name(outcome, settings.scale)


def cross_validate(request: Request) -> None:
    settings = load_settings()
    records = settings.cohort().records["public"]
    folds = subject_folds(distinct_subjects(records), request, [record["name"] for record in records])

    def pooled(options: dict[str, Any]) -> tuple[Evidence, dict[str, Any], str]:
        done = run_folds(functools.partial(run_fold, request, options), folds, request)
        return *joined([evidence for evidence, _ in done]), done[0][1]

    evidence, arrays, metric = pooled({})
    if request.wants_final and settings.like_final:
        show_final(pooled(settings.like_final)[0], metric)
    if not request.check:
        save_predictions(request, arrays)
        show(evidence, metric)


if __name__ == "__main__":
    final = bool(load_settings().like_final)
    sys.exit(main(cross_validate, __doc__, range(2, 101), 5, estimates_final=final, holds_out=True))
