"""Score solution/ by patient-wise cross-validation, with the judge's own evaluator."""

import dataclasses
import sys
import tempfile
from pathlib import Path
from typing import Any

from runtime.local.cross_validation import CrossValidation, Fold
from runtime.local.folds import unlisted_records, write_subset
from runtime.local.scorer import Request, local_trial
from runtime.scores.evidence import Evidence, Outcome
from runtime.settings import load_settings, resolve
from runtime.subjects import distinct_subjects


class ByEvaluator(CrossValidation):
    def __init__(self) -> None:
        self._settings = load_settings()
        cohort = self._settings.cohort()
        self._records = cohort.records["public"] or unlisted_records(cohort.part("public"))
        self.names = [record["name"] for record in self._records]
        self.subjects = distinct_subjects(self._records)
        self.estimates_final = bool(self._settings.like_final)

    def _evaluate(self, request: Request, held_out: list[int], options: dict[str, Any]) -> Evidence:
        """The evaluator gets a cohort whose hidden part is this fold, with these further options."""
        cohort = self._settings.cohort()
        folders, listed = dict(cohort.folders), dict(cohort.records)
        rest = sorted(set(range(len(self._records))) - set(held_out))
        with tempfile.TemporaryDirectory() as folder, local_trial(request) as trial:
            for role, kept in (("public", rest), ("hidden", held_out)):
                folders[role], listed[role] = Path(folder, role), [self._records[at] for at in kept]
                write_subset(cohort.part("public"), self._records, kept, folders[role])
            for role, stand_in in (("train", "public"), ("extra", "workspace")):
                if stand_in in folders:
                    folders[role], listed[role] = folders[stand_in], listed[stand_in]
            fold = dataclasses.replace(
                cohort, folders=folders, records=listed, options=cohort.options | options
            )
            outcome: Outcome = resolve("public.evaluator:evaluate")(trial, fold)
        return outcome.evidence

    def run_fold(self, request: Request, held_out: list[int]) -> Fold:
        evidence = self._evaluate(request, held_out, {})
        if request.wants_final and self.estimates_final:
            return Fold(evidence, self._evaluate(request, held_out, self._settings.like_final))
        return Fold(evidence)


if __name__ == "__main__":
    sys.exit(ByEvaluator.main())
