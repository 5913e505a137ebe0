"""The hidden evaluator: federate over the hospitals' training sets, then score on their hidden ones."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from judge.partitions import deal
from judge.rehearsal import rehearse
from judge.rows_sent import RowWatch
from public import metrics
from public.federation import Files, Run, federate, stored_files, total_traffic, write_files
from public.labels import label_names
from public.sites import Site, read_sites
from runtime.faults import Rejected
from runtime.running.trial import Trial
from runtime.scores.evidence import Counts, Outcome
from runtime.settings import Cohort, resolve


def _hospitals(trial: Trial, cohort: Cohort) -> dict[str, Files]:
    part = cohort.part("train")
    sites = read_sites(part)  # checks every digest, before any file is handed out
    if "partition" not in cohort.options:
        return stored_files(part)
    return {name: write_files(trial, rows) for name, rows in deal(sites, cohort.options).items()}


def _evidence(
    run: Run, cohort: Cohort, known: list[Site], new: list[Site], protocol: dict[str, Any]
) -> Counts:
    counts, subjects, groups = [], [], []
    for group, role, sites, scored in (
        ("known_hospitals", "hidden", known, True),
        ("new_hospital", "extra", new, metrics.at_new_hospital(protocol)[:, None]),
    ):
        for site in sites:
            counts.append(metrics.tally(site.labels, run.scores[site.name], protocol["threshold"]) * scored)
            subjects += [
                f"{site.name}/{one}" for one in cohort.part(role).info["sites"][site.name]["subjects"]
            ]
            groups += [group] * len(site.labels)
    return Counts(np.concatenate(counts), label_names(protocol), subjects, groups if new else None)


def _report(
    run: Run, tests: list[Site], training: dict[str, NDArray[Any]], protocol: dict[str, Any]
) -> dict[str, Any]:
    """The figures of the known hospitals."""
    labels = np.concatenate([site.labels for site in tests])
    scores = np.concatenate([run.scores[site.name] for site in tests])
    return metrics.describe(labels, scores, np.concatenate(list(training.values())).sum(0), protocol) | {
        "local": {
            site.name: metrics.headline(site.labels, run.local_scores[site.name], protocol["threshold"])
            for site in tests
        },
        "bytes": total_traffic(run),
        "rounds": run.rounds,
        "training_positives": {name: held.sum(0).tolist() for name, held in training.items()},
        "training_recordings": {name: len(held) for name, held in training.items()},
    }


def evaluate(trial: Trial, cohort: Cohort) -> Outcome:
    protocol, hidden = trial.protocol, cohort.part("hidden")
    hospitals, tests = _hospitals(trial, cohort), read_sites(hidden)
    if "change" in cohort.options:
        tests = resolve(cohort.options["change"])(tests, cohort, protocol)
    new = read_sites(cohort.part("extra")) if cohort.options.get("new_hospital") else []
    training = {name: np.load(files["labels"]) for name, files in sorted(hospitals.items())}
    watch = RowWatch(training)
    try:
        run = federate(trial, hospitals, tests + new, watch=watch)
    except Rejected as rejected:
        if not rejected.public:
            rejected.substitute = rehearse(trial, cohort.part("public"))
        raise
    report = _report(run, tests, training, protocol)
    report["flags"] = watch.flags
    if differences := hidden.info.get("differs_from_paper"):
        report["differs_from_paper"] = differences
        report["caveat"] = f"The split is not the paper's, as the counts differ at {', '.join(differences)}."
    return Outcome(
        evidence=_evidence(run, cohort, tests, new, protocol),
        feedback={f"f1_{label['name']}": round(label["f1"]) for label in report["per_label"]},
        metrics=report,
    )
