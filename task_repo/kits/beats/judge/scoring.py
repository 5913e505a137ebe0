"""Score a fitted model on hidden records, holding one of them at a time."""

import hashlib
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kits.beats import metrics
from kits.beats.conditions import Conditions
from kits.beats.protocol import FittedModel
from kits.beats.record import Record, read_records
from runtime.faults import Fault
from runtime.judge.strips import strip
from runtime.scores.evidence import Outcome
from runtime.settings import Cohort, resolve

STRIP_SECONDS = 2  # on each side of a wrongly labelled beat
STRIP_STEP = 3
STRIPS = 6


def hidden_records(cohort: Cohort, protocol: dict[str, Any]) -> Iterator[Record]:
    """In a fixed order that says nothing of their names, and with the audit's change if there is one."""
    part = cohort.part("hidden")
    part.info["records"].sort(key=lambda stored: hashlib.sha256(stored["name"].encode()).digest())
    records = read_records(part, protocol)
    if "change" in cohort.options:
        records = resolve(cohort.options["change"])(records, cohort, protocol)
    return records


def _with_conditions(cohort: Cohort, protocol: dict[str, Any]) -> Iterator[tuple[Record, NDArray[np.str_]]]:
    """Each hidden record with its beats' conditions, which are empty unless the cohort asks for them."""
    records = hidden_records(cohort, protocol)
    if not cohort.options.get("conditions"):
        return ((record, np.full(len(record.beats), "")) for record in records)
    conditions, hidden = Conditions(cohort.part("extra"), protocol["fs"]), cohort.part("hidden")
    return (conditions.apply(record, hidden.secret(record.name)) for record in records)


def score_hidden(model: FittedModel, cohort: Cohort, protocol: dict[str, Any]) -> Outcome:
    """Have the model label each hidden record, and hand over the counts of the scored classes.

    With the cohort's option `conditions`, the score is the mean over `kits.beats.conditions`.
    """
    classes, scored = list(protocol["classes"]), cohort.options.get("scored", protocol["scored"])
    if unknown := set(scored) - set(classes):
        raise Fault(
            f"task.yaml: cohorts.{cohort.name}.options.scored: {min(unknown)} is none of the classes."
        )
    subjects, rows = cohort.subjects("hidden") | cohort.stored_subjects("hidden"), list[metrics.Row]()
    under = cohort.options.get("conditions")
    matrices: dict[str, metrics.Matrix] = {}
    strips: dict[tuple[str, str], dict[str, Any]] = {}
    for number, (record, conditions) in enumerate(_with_conditions(cohort, protocol)):
        assert record.labels is not None
        predicted = model.predict(record.unlabelled(f"hidden-{number}"))
        matrices[record.name] = metrics.confusion(record.labels, predicted, classes)
        subject = subjects.get(record.name, record.name)
        rows += metrics.rows_of(
            record.name, subject, record.labels, predicted, classes, conditions if under else None
        )
        _keep_typical_errors(strips, record, predicted, scored)
    pooled, evidence = np.sum(list(matrices.values()), axis=0), metrics.evidence(rows, classes, scored)
    commonest = sorted(strips, key=lambda error: -pooled[classes.index(error[0]), classes.index(error[1])])
    per_record = [
        {"name": name, **metrics.describe(matrix, classes, scored)}
        for name, matrix in sorted(matrices.items())
    ]
    by_class = metrics.f1_by_class(pooled, classes, scored)
    return Outcome(
        evidence=evidence,
        feedback={f"f1_{name}": round(f1) for name, f1 in by_class.items()},
        metrics={
            "classes": classes,
            "beats": int(pooled.sum()),
            **metrics.describe(pooled, classes, scored),
            "per_record": per_record,
            "strips": [strips[error] for error in commonest[:STRIPS]],
        },
    )


def _keep_typical_errors(
    strips: dict[tuple[str, str], dict[str, Any]], record: Record, predicted: NDArray[Any], scored: list[str]
) -> None:
    """For each kind of error, the middle one in the record that has most of them."""
    assert record.labels is not None
    wrong = (predicted != record.labels) & np.isin(record.labels, scored)
    for true, called in sorted(
        set(zip(record.labels[wrong].tolist(), predicted[wrong].tolist(), strict=True))
    ):
        beats = record.beats[(record.labels == true) & (predicted == called)]
        if len(beats) > strips.get((true, called), {}).get("in_record", 0):
            beat = int(beats[len(beats) // 2])
            start, stop = max(0, beat - STRIP_SECONDS * record.fs), beat + STRIP_SECONDS * record.fs
            near = np.flatnonzero((record.beats >= start) & (record.beats < stop))
            strips[true, called] = {
                "true": true,
                "predicted": called,
                "record": record.name,
                "in_record": len(beats),
                "fs": record.fs / STRIP_STEP,
                "beat_second": round((beat - start) / record.fs, 3),
                "millivolts": record.signal[start:stop:STRIP_STEP, 0].astype(float).round(2).tolist(),
                **strip(record.signal, record.fs, record.leads, start, (stop - start) / record.fs),
                "beats": [
                    {
                        "second": round((record.beats[at] - start) / record.fs, 3),
                        "true": str(record.labels[at]),
                        "predicted": str(predicted[at]),
                    }
                    for at in near
                ],
            }
