"""Score solution/ by patient-wise cross-validation, with the judge's own worker, checks and metric."""

import functools
import sys
from dataclasses import dataclass
from typing import Any

import numpy as np
from dataset import load_train
from numpy.typing import NDArray

from kits.beats import metrics
from kits.beats.conditions import CONDITIONS, Conditions
from kits.beats.protocol import FittedModel
from kits.beats.record import Record
from runtime.local_scorer import Request, local_trial, main, run_folds, save_predictions
from runtime.metrics import METRICS
from runtime.scoring import Scorer, interval
from runtime.settings import load_settings


@dataclass(frozen=True)
class Predicted:
    """One held-out record, beat by beat. The last two are there when the final score is estimated."""

    labels: NDArray[Any]
    predicted: NDArray[Any]
    conditions: NDArray[Any] | None = None
    predicted_under_conditions: NDArray[Any] | None = None


def make_folds(records: list[Record], subjects: dict[str, str], count: int, seed: int) -> list[list[Record]]:
    patients = sorted({subjects[record.name] for record in records})
    order = np.random.default_rng(seed).permutation(len(patients))
    fold_of = {patients[patient]: place % count for place, patient in enumerate(order)}
    folds = [
        [record for record in records if fold_of[subjects[record.name]] == fold] for fold in range(count)
    ]
    return [fold for fold in folds if fold]


def run_fold(request: Request, held_out: list[str]) -> dict[str, Predicted]:
    settings, records, answers = load_settings(), load_train(), dict[str, Predicted]()
    cohort, conditions = settings.cohort(), None
    if "workspace" in cohort.folders and not (request.quick or request.check):
        conditions = Conditions(cohort.part("workspace"), settings.protocol["fs"])
    with local_trial(request) as trial:
        model = FittedModel(trial, [record for record in records if record.name not in held_out])

        def predict(record: Record) -> NDArray[Any]:
            return model.predict(record.unlabelled(f"hidden-{len(answers)}"), public=True)

        for number, record in enumerate(records):
            assert record.labels is not None
            if record.name in held_out and conditions:
                changed, of_beats = conditions.apply(record, number + request.seed)
                under_conditions = predict(changed)  # first, so that it cannot have seen a clean copy
                answers[record.name] = Predicted(record.labels, predict(record), of_beats, under_conditions)
            elif record.name in held_out:
                answers[record.name] = Predicted(record.labels, predict(record))
    return answers


def show_final(
    answers: dict[str, Predicted], subjects: dict[str, str], classes: list[str], scored: list[str]
) -> None:
    rows = []
    for name, answer in answers.items():
        if answer.predicted_under_conditions is None:
            return
        for condition in CONDITIONS:
            beats = answer.conditions == condition
            matrix = metrics.confusion(
                answer.labels[beats], answer.predicted_under_conditions[beats], classes
            )
            rows.append(metrics.Row(name, subjects[name], condition, matrix))
    scorer = Scorer(metrics.evidence(rows, classes, scored), METRICS["f1_macro"])
    low, high = interval(scorer.resampled) or (np.nan, np.nan)
    print(
        f"\nOver {', '.join(scored)}: " + ", ".join(f"{name} {f1:.1f}" for name, f1 in scorer.groups.items())
    )
    print(f"Estimated final score: {scorer.score:.1f} (95% interval over patients: {low:.1f} to {high:.1f})")


def show(matrices: dict[str, metrics.Matrix], classes: list[str], scored: list[str]) -> None:
    pooled = np.sum(list(matrices.values()), axis=0)
    print("\nrecord  " + "".join(f"{name + ' found':>14}" for name in scored) + "  wrong")
    for name, matrix in sorted(matrices.items()):
        counts = metrics.tally(matrix, classes, scored)
        print(
            f"{name:8}"
            + "".join(f"{f'{tp}/{tp + fn}':>14}" for tp, _, fn in counts)
            + f"{counts[:, 2].sum():7}"
        )
    print("\ntrue \\ predicted" + "".join(f"{name:>8}" for name in classes) + "      F1")
    f1 = metrics.f1_by_class(pooled, classes, scored)
    for name, row in zip(classes, pooled, strict=True):
        print(
            f"{name:16}" + "".join(f"{count:8}" for count in row) + (f"{f1[name]:8.1f}" if name in f1 else "")
        )


def cross_validate(request: Request) -> None:
    settings = load_settings()
    cohort, classes, scored = (
        settings.cohort(),
        list(settings.protocol["classes"]),
        settings.protocol["scored"],
    )
    subjects = cohort.subjects("public")
    folds = [
        [r.name for r in fold] for fold in make_folds(load_train(), subjects, request.folds, request.seed)
    ]
    done = run_folds(functools.partial(run_fold, request), folds[:1] if request.check else folds, request)
    if request.check:
        return
    answers = {name: answer for fold in done for name, answer in fold.items()}
    arrays = {f"{name}.{kind}": array for name, each in answers.items() for kind, array in vars(each).items()}
    save_predictions(request, {name: array for name, array in arrays.items() if array is not None})
    matrices = {
        name: metrics.confusion(each.labels, each.predicted, classes) for name, each in answers.items()
    }
    show(matrices, classes, scored)
    show_final(answers, subjects, classes, cohort.options.get("final_scored", scored))
    pooled = np.sum(list(matrices.values()), axis=0)
    print(f"\nCross-validated score: {metrics.score(pooled, classes, scored):.4f}")


if __name__ == "__main__":
    sys.exit(main(cross_validate, __doc__, folds=range(2, 101), default=5))
