"""Score solution/ by patient-wise cross-validation, with the judge's own worker, checks and metric."""

import functools
import sys
from dataclasses import dataclass
from typing import Any

import numpy as np
from dataset import load_train
from numpy.typing import NDArray

from kits.beats import metrics
from kits.beats.conditions import Conditions
from kits.beats.protocol import FittedModel
from kits.beats.record import Record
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


@dataclass(frozen=True)
class Predicted:
    """One held-out record, beat by beat. The last two are there when the final score is estimated."""

    labels: NDArray[Any]
    predicted: NDArray[Any]
    conditions: NDArray[Any] | None = None
    predicted_under_conditions: NDArray[Any] | None = None


def run_fold(request: Request, held_out: list[int]) -> dict[str, Predicted]:
    settings, records, answers = load_settings(), load_train(), dict[str, Predicted]()
    cohort, conditions = settings.cohort(), None
    if "workspace" in cohort.folders and request.wants_final:
        conditions = Conditions(cohort.part("workspace"), settings.protocol["fs"])
    with local_trial(request) as trial:
        model = FittedModel(trial, [record for at, record in enumerate(records) if at not in held_out])

        def predict(record: Record) -> NDArray[Any]:
            return model.predict(record.unlabelled(f"hidden-{len(answers)}"), public=True)

        for at, record in ((at, records[at]) for at in held_out):
            assert record.labels is not None
            if conditions:
                changed, of_beats = conditions.apply(record, at + request.seed)
                under_conditions = predict(changed)  # first, so that it cannot have seen a clean copy
                answers[record.name] = Predicted(record.labels, predict(record), of_beats, under_conditions)
            else:
                answers[record.name] = Predicted(record.labels, predict(record))
    return answers


def show_errors(matrices: dict[str, metrics.Matrix], classes: list[str], scored: list[str]) -> None:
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
    names = [stored["name"] for stored in cohort.part("public").info["records"]]
    subjects = {name: name for name in names} | cohort.subjects("public") | cohort.stored_subjects("public")
    folds = subject_folds([subjects[name] for name in names], request, names)
    done = run_folds(functools.partial(run_fold, request), folds, request)
    if request.check:
        return
    answers = {name: answer for fold in done for name, answer in fold.items()}
    arrays = {f"{name}.{kind}": array for name, each in answers.items() for kind, array in vars(each).items()}
    save_predictions(request, {name: array for name, array in arrays.items() if array is not None})
    rows, like_final = list[metrics.Row](), list[metrics.Row]()
    for name, each in answers.items():
        rows += metrics.rows_of(name, subjects[name], each.labels, each.predicted, classes)
        if (changed := each.predicted_under_conditions) is not None:
            like_final += metrics.rows_of(
                name, subjects[name], each.labels, changed, classes, each.conditions
            )
    show_errors({row.record: row.matrix for row in rows}, classes, scored)
    print()
    if like_final:
        final_scored = cohort.options.get("final_scored", scored)
        print(f"Under the final score's conditions, over {', '.join(final_scored)}:")
        show_final(metrics.evidence(like_final, classes, final_scored))
    show(metrics.evidence(rows, classes, scored))


if __name__ == "__main__":
    final = "workspace" in load_settings().cohort().folders
    sys.exit(main(cross_validate, __doc__, range(2, 101), 5, estimates_final=final, holds_out=True))
