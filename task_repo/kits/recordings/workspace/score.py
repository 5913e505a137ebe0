"""Score solution/ by patient-wise cross-validation, with the judge's own worker, checks and metric."""

import functools
import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kits.recordings.protocol import FittedModel, evidence
from kits.recordings.recording import Recordings
from runtime.local_scorer import Request, local_trial, main, run_folds, save_predictions, show, subject_folds
from runtime.settings import Settings, load_settings


def _public(settings: Settings) -> Recordings:
    return Recordings(settings.cohort().part("public"), settings.protocol.get("fs"))


def run_fold(request: Request, held_out: list[int]) -> NDArray[Any]:
    recordings = _public(load_settings())
    rest = sorted(set(range(len(recordings))) - set(held_out))
    with local_trial(request) as trial:
        model = FittedModel(trial, (recordings[at] for at in rest))
        return np.array(
            [model.predict(recordings[at], f"hidden-{n}", public=True) for n, at in enumerate(held_out)]
        )


def cross_validate(request: Request) -> None:
    settings = load_settings()
    recordings = _public(settings)
    folds = subject_folds(recordings.subjects, request)
    done = run_folds(functools.partial(run_fold, request), folds, request)
    if request.check:
        return
    true, subjects = recordings.targets, recordings.subjects
    answers = np.concatenate(done)[np.argsort(np.concatenate(folds))]
    save_predictions(
        request, {"names": recordings.names, "subjects": subjects, "true": true, "predicted": answers}
    )
    show(evidence(settings, true, answers, subjects), settings.scale.metric or "f1_macro")


if __name__ == "__main__":
    sys.exit(main(cross_validate, __doc__, folds=range(2, 101), default=5))
