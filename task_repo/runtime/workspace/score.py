"""Score solution/ by patient-wise cross-validation, with the judge's own evaluator, checks and metric."""

import dataclasses
import functools
import sys
import tempfile
from pathlib import Path
from typing import Any

from runtime.faults import Fault
from runtime.local.folds import (
    NAME_THEM,
    joined,
    share_subjects,
    subjects_by_evidence,
    unlisted_records,
    write_subset,
)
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


def run_fold(
    request: Request, records: list[dict[str, str]], options: dict[str, Any], held_out: list[int]
) -> tuple[Evidence, str]:
    """The evaluator gets a cohort whose hidden part is this fold, with these further options."""
    settings = load_settings()
    cohort = settings.cohort()
    folders, listed = dict(cohort.folders), dict(cohort.records)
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
    records = settings.cohort().records["public"] or unlisted_records(settings.cohort().part("public"))
    names = [record["name"] for record in records]

    def run(folds: list[list[int]], options: dict[str, Any]) -> tuple[list[Evidence], str]:
        done = run_folds(functools.partial(run_fold, request, records, options), folds, request)
        return [evidence for evidence, _ in done], done[0][1]

    folds = subject_folds(distinct_subjects(records), request, names)
    by_fold, metric = run(folds, {})
    if share_subjects(by_fold):
        print("The evaluator finds patients in several folds, so these are dealt anew.", file=sys.stderr)
        folds = subject_folds(subjects_by_evidence(folds, by_fold), request, names)
        by_fold, _ = run(folds, {})
        if share_subjects(by_fold):
            raise Fault(f"The folds cannot be kept apart by patient. {NAME_THEM}")
    if request.wants_final and settings.like_final:
        show_final(joined(run(folds, settings.like_final)[0])[0], metric)
    if not request.check:
        evidence, arrays = joined(by_fold)
        save_predictions(request, arrays)
        show(evidence, metric)


if __name__ == "__main__":
    final = bool(load_settings().like_final)
    sys.exit(main(cross_validate, __doc__, range(2, 101), 5, estimates_final=final, holds_out=True))
