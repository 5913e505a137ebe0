"""Score solution/ by patient-wise cross-validation, with the judge's own worker, checks and metric."""

import sys
import time
from pathlib import Path

import numpy as np
from dataset import load_train

from kits.beats import metrics
from kits.beats.protocol import FittedModel
from kits.beats.record import Record
from runtime.local_scorer import Request, main
from runtime.settings import Settings, load_settings
from runtime.trial import open_trial


def make_folds(records: list[Record], subjects: dict[str, str], count: int, seed: int) -> list[list[Record]]:
    patients = sorted({subjects[record.name] for record in records})
    order = np.random.default_rng(seed).permutation(len(patients))
    fold_of = {patients[patient]: place % count for place, patient in enumerate(order)}
    folds = [
        [record for record in records if fold_of[subjects[record.name]] == fold] for fold in range(count)
    ]
    return [fold for fold in folds if fold]


def run_fold(
    settings: Settings, solution: Path, train: list[Record], test: list[Record]
) -> dict[str, metrics.Matrix]:
    classes, matrices = list(settings.protocol["classes"]), {}
    with open_trial(settings, settings.cohort().limits, solution) as trial:
        try:
            model = FittedModel(trial, train)
            for number, record in enumerate(test):
                assert record.labels is not None
                predicted = model.predict(record.unlabelled(f"hidden-{number}"), public=True)
                matrices[record.name] = metrics.confusion(record.labels, predicted, classes)
        finally:
            for worker in trial.workers:
                worker.stop()
                print(worker.log, end="", file=sys.stderr)
    return matrices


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
    print(f"\nCross-validated score: {metrics.score(pooled, classes, scored):.4f}")


def cross_validate(request: Request) -> None:
    settings, records = load_settings(), load_train()
    subjects = {r["name"]: r["subject"] for part in settings.parts.values() for r in part["records"]}
    folds = make_folds(records, subjects, request.folds, request.seed)
    matrices: dict[str, metrics.Matrix] = {}
    for number, test in enumerate(folds[:1] if request.check else folds, 1):
        started, held_out = time.monotonic(), {record.name for record in test}
        train = [record for record in records if record.name not in held_out]
        matrices |= run_fold(settings, request.solution, train, test)
        print(f"fold {number} of {len(folds)}: {time.monotonic() - started:.1f} s", file=sys.stderr)
    if not request.check:
        show(matrices, list(settings.protocol["classes"]), settings.protocol["scored"])


if __name__ == "__main__":
    sys.exit(main(cross_validate, __doc__, folds=range(2, 101), default=5))
