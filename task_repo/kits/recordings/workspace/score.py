"""Score solution/ by patient-wise cross-validation, with the judge's own worker, checks and metric."""

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np
from dataset import load_train

from kits.recordings.protocol import FittedModel, UnderConditions, evidence
from kits.recordings.recording import Recordings
from runtime.local.cross_validation import CrossValidation, Fold
from runtime.local.scorer import Request, local_trial
from runtime.settings import load_settings


class OfRecordings(CrossValidation):
    def __init__(self) -> None:
        settings, recordings = load_settings(), load_train()
        self.names, self.subjects = recordings.names, recordings.subjects
        self.estimates_final = bool(settings.like_final.get("conditions")) and "workspace" in settings.roles

    def run_fold(self, request: Request, held_out: list[int]) -> Fold:
        settings, recordings, like_final = load_settings(), load_train(), None
        true, subjects = recordings.targets[held_out], [self.subjects[at] for at in held_out]
        with local_trial(request) as trial:
            rest = sorted(set(range(len(recordings))) - set(held_out))
            model = FittedModel(trial, (recordings[at] for at in rest))

            def predict(served: Recordings | UnderConditions) -> Any:
                named = ((served[at], f"hidden-{number}") for number, at in enumerate(held_out))
                return np.array([model.predict(each, name, public=True) for each, name in named])

            if request.wants_final and self.estimates_final:  # first, so that it has seen no clean copy
                cohort = settings.cohort()
                altered = UnderConditions(recordings, cohort.part("workspace"), cohort.part("public").secret)
                conditions = [altered.conditions[at] for at in held_out]
                like_final = evidence(settings, true, predict(altered), subjects, conditions)
            predicted = predict(recordings)
        arrays = {"rows": held_out, "true": true, "predicted": predicted}
        return Fold(evidence(settings, true, predicted, subjects), like_final, arrays)

    def answers(self, folds: Sequence[Fold]) -> dict[str, Any]:
        """In the order of `load_train`."""
        arrays = {name: np.concatenate([fold.arrays[name] for fold in folds]) for name in folds[0].arrays}
        rows = arrays.pop("rows")
        arrays |= {"names": np.array(self.names)[rows], "subjects": np.array(self.subjects)[rows]}
        return {name: array[np.argsort(rows)] for name, array in arrays.items()}


if __name__ == "__main__":
    sys.exit(OfRecordings.main())
