"""Patient-wise cross-validation, for both kits and for any task whose evaluator is public."""

import functools
import sys
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from runtime.faults import Fault
from runtime.local import scorer
from runtime.local.folds import NAME_THEM, as_arrays, joined, share_subjects, subjects_by_evidence
from runtime.local.scorer import Request
from runtime.scores.evidence import Evidence

DESCRIPTION = (
    "Score solution/ by patient-wise cross-validation, with the judge's own worker, checks and metric."
)


@dataclass(frozen=True)
class Fold:
    """How a solution did on the records that it was not trained on."""

    evidence: Evidence
    like_final: Evidence | None = None  # the same under the conditions of the final score
    arrays: dict[str, Any] = field(default_factory=dict)  # its answers, where they are not the evidence


class CrossValidation(ABC):
    names: Sequence[str]  # of the public part's records
    subjects: Sequence[str]  # of each
    estimates_final: bool

    @abstractmethod
    def run_fold(self, request: Request, held_out: list[int]) -> Fold:
        """Runs in a process of its own."""

    def answers(self, folds: Sequence[Fold]) -> Mapping[str, Any]:
        """What is saved for the agent."""
        return as_arrays(joined([fold.evidence for fold in folds]))

    def explain(self, answers: Mapping[str, Any]) -> None:  # noqa: B027  (most have nothing to add)
        """Print what the errors were."""

    def _run(self, request: Request, subjects: Sequence[str]) -> tuple[list[list[int]], list[Fold]]:
        held_out = scorer.subject_folds(subjects, request, self.names)
        return held_out, scorer.run_folds(functools.partial(self.run_fold, request), held_out, request)

    def _folds(self, request: Request) -> list[Fold]:
        held_out, folds = self._run(request, self.subjects)
        if share_subjects(evidence := [fold.evidence for fold in folds]):
            print("The evaluator finds patients in several folds, so these are dealt anew.", file=sys.stderr)
            _, folds = self._run(request, subjects_by_evidence(held_out, evidence))
            if share_subjects([fold.evidence for fold in folds]):
                raise Fault(f"The folds cannot be kept apart by patient. {NAME_THEM}")
        return folds

    def _report(self, request: Request) -> None:
        folds = self._folds(request)
        if request.check:
            return
        scorer.save_predictions(request, answers := self.answers(folds))
        self.explain(answers)
        if like_final := [fold.like_final for fold in folds if fold.like_final]:
            scorer.show_final(joined(like_final))
        scorer.show(joined([fold.evidence for fold in folds]))

    @classmethod
    def main(cls) -> int:
        """The command line. Damaged data ends in plain words too."""
        with scorer.exiting_on_failure():
            made = cls()
        return scorer.main(
            made._report, DESCRIPTION, range(2, 101), 5, estimates_final=made.estimates_final, holds_out=True
        )
