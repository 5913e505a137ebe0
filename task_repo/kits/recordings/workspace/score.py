"""Score solution/ by patient-wise cross-validation, with the judge's own worker, checks and metric."""

import functools
import sys
from typing import Any

import numpy as np
from dataset import load_train
from numpy.typing import NDArray

from kits.recordings.protocol import Conditions, FittedModel, conditions_of, evidence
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
from runtime.settings import load_settings


def can_estimate_final() -> bool:
    settings = load_settings()
    return bool(settings.like_final.get("conditions")) and "workspace" in settings.cohort().folders


def run_fold(request: Request, conditions: list[str] | None, held_out: list[int]) -> NDArray[Any]:
    """For each recording: the answer under its condition, if there are any, and then on it as it is."""
    recordings, answers = load_train(), []
    altering = conditions and Conditions(load_settings().cohort().part("workspace"))
    with local_trial(request) as trial:
        model = FittedModel(
            trial, (recordings[at] for at in sorted(set(range(len(recordings))) - set(held_out)))
        )
        for number, at in enumerate(held_out):
            altered = [altering.apply(recordings[at], conditions[at], at)] if conditions and altering else []
            answers.append(
                [model.predict(each, f"hidden-{number}", public=True) for each in (*altered, recordings[at])]
            )
    return np.array(answers)


def cross_validate(request: Request) -> None:
    settings, recordings, conditions = load_settings(), load_train(), None
    if request.wants_final and can_estimate_final():
        conditions = conditions_of(recordings.subjects, settings.cohort().part("public").secret)
    folds = subject_folds(recordings.subjects, request, recordings.names)
    done = run_folds(functools.partial(run_fold, request, conditions), folds, request)
    if request.check:
        return
    rows, answers = np.sort(np.concatenate(folds)), np.concatenate(done)[np.argsort(np.concatenate(folds))]
    true, subjects = recordings.targets[rows], [recordings.subjects[at] for at in rows]
    names = [recordings.names[at] for at in rows]
    save_predictions(
        request, {"names": names, "subjects": subjects, "true": true, "predicted": answers[:, -1]}
    )
    if conditions:
        show_final(evidence(settings, true, answers[:, 0], subjects, [conditions[at] for at in rows]))
    show(evidence(settings, true, answers[:, -1], subjects))


if __name__ == "__main__":
    sys.exit(
        main(cross_validate, __doc__, range(2, 101), 5, estimates_final=can_estimate_final(), holds_out=True)
    )
