"""Score solution/ by patient-wise cross-validation, with the judge's own worker, checks and metric."""

import sys
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from dataset import load_train

from kits.beats import metrics
from kits.beats.conditions import Conditions
from kits.beats.protocol import FittedModel
from runtime.local.cross_validation import CrossValidation, Fold
from runtime.local.scorer import Request, local_trial
from runtime.settings import load_settings


class OfBeats(CrossValidation):
    def __init__(self) -> None:
        self._settings = load_settings()
        cohort, protocol = self._settings.cohort(), self._settings.protocol
        self._classes, self._scored = list(protocol["classes"]), protocol["scored"]
        self._final_scored = cohort.options.get("final_scored", self._scored)
        self.names = [stored["name"] for stored in cohort.part("public").info["records"]]
        listed = cohort.subjects("public") | cohort.stored_subjects("public")
        self.subjects = [listed.get(name, name) for name in self.names]
        self.estimates_final = "workspace" in cohort.folders

    def run_fold(self, request: Request, held_out: list[int]) -> Fold:
        records, classes, conditions = load_train(), self._classes, None
        rows, changed_rows, arrays = list[metrics.Row](), list[metrics.Row](), dict[str, Any]()
        if request.wants_final and self.estimates_final:
            conditions = Conditions(self._settings.cohort().part("workspace"), self._settings.protocol["fs"])
        with local_trial(request) as trial:
            model = FittedModel(trial, [record for at, record in enumerate(records) if at not in held_out])
            for number, at in enumerate(held_out):
                record, name, alias = records[at], self.names[at], f"hidden-{number}"
                assert record.labels is not None
                truth = name, self.subjects[at], record.labels
                if conditions:  # first, so that it cannot have seen a clean copy
                    changed, of_beats = conditions.apply(record, at + request.seed)
                    predicted = model.predict(changed.unlabelled(alias), public=True)
                    changed_rows += metrics.rows_of(*truth, predicted, classes, of_beats)
                    arrays |= {
                        f"{name}.conditions": of_beats,
                        f"{name}.predicted_under_conditions": predicted,
                    }
                predicted = model.predict(record.unlabelled(alias), public=True)
                rows += metrics.rows_of(*truth, predicted, classes)
                arrays |= {f"{name}.labels": record.labels, f"{name}.predicted": predicted}
        like_final = metrics.evidence(changed_rows, classes, self._final_scored) if conditions else None
        return Fold(metrics.evidence(rows, classes, self._scored), like_final, arrays)

    def answers(self, folds: Sequence[Fold]) -> dict[str, Any]:
        return {name: array for fold in folds for name, array in fold.arrays.items()}

    def explain(self, answers: Mapping[str, Any]) -> None:
        classes, scored = self._classes, self._scored
        matrices = {
            name: metrics.confusion(answers[f"{name}.labels"], answers[f"{name}.predicted"], classes)
            for name in sorted(self.names)
            if f"{name}.labels" in answers
        }
        print("\nrecord  " + "".join(f"{name + ' found':>14}" for name in scored) + "  wrong")
        for name, matrix in matrices.items():
            counts = metrics.tally(matrix, classes, scored)
            found = "".join(f"{f'{tp}/{tp + fn}':>14}" for tp, _, fn in counts)
            print(f"{name:8}{found}{counts[:, 2].sum():7}")
        pooled = np.sum(list(matrices.values()), axis=0)
        f1 = metrics.f1_by_class(pooled, classes, scored)
        print("\ntrue \\ predicted" + "".join(f"{name:>8}" for name in classes) + "      F1")
        for name, row in zip(classes, pooled, strict=True):
            called = "".join(f"{count:8}" for count in row)
            print(f"{name:16}{called}{f1[name]:8.1f}" if name in f1 else f"{name:16}{called}")
        print()
        if any(name.endswith(".conditions") for name in answers):
            print(f"Under the final score's conditions, over {', '.join(self._final_scored)}:")


if __name__ == "__main__":
    sys.exit(OfBeats.main())
