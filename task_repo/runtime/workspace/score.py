"""Score solution/ by patient-wise cross-validation, with the judge's own evaluator, checks and metric."""

import dataclasses
import functools
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from runtime.evidence import Counts, Evidence, Outcome
from runtime.faults import Fault
from runtime.folds import write_subset
from runtime.local_scorer import Request, local_trial, main, run_folds, save_predictions, show, subject_folds
from runtime.settings import load_settings, resolve


def run_fold(request: Request, held_out: list[int]) -> tuple[Evidence, str]:
    """The evaluator gets a cohort whose hidden part is this fold."""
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
        fold = dataclasses.replace(cohort, folders=folders, records=listed)
        outcome: Outcome = resolve("public.evaluator:evaluate")(trial, fold)
    evidence = outcome.evidence if outcome.counts is None else Counts(outcome.counts, outcome.classes)
    if evidence is None:
        raise Fault("The evaluator handed over no evidence, so its folds cannot be pooled.")
    return evidence, settings.scale.metric or f"f1_{outcome.average}"


def cross_validate(request: Request) -> None:
    subjects = [record["subject"] for record in load_settings().cohort().records["public"]]
    done = run_folds(functools.partial(run_fold, request), subject_folds(subjects, request), request)
    if request.check:
        return
    first, metric = done[0]
    pooled: dict[str, Any] = {
        name: np.concatenate([getattr(evidence, name) for evidence, _ in done])
        for name, value in vars(first).items()
        if name != "classes" and value is not None
    }
    save_predictions(request, pooled)
    show(dataclasses.replace(first, **pooled), metric)


if __name__ == "__main__":
    sys.exit(main(cross_validate, __doc__, folds=range(2, 101), default=5))
