"""The hidden evaluator: federate over the hospitals' training sets, then score on their hidden ones."""

import numpy as np

from judge.partitions import deal
from judge.rehearsal import rehearse
from public import metrics
from public.federation import Files, federate, stored_files, total_traffic, write_files
from public.labels import label_names
from public.sites import read_sites
from runtime.faults import Rejected
from runtime.settings import Cohort, resolve
from runtime.trial import Outcome, Trial


def _hospitals(trial: Trial, cohort: Cohort) -> dict[str, Files]:
    part = cohort.part("train")
    sites = read_sites(part)  # checks every digest, before any file is handed out
    if "partition" not in cohort.options:
        return stored_files(part)
    return {name: write_files(trial, rows) for name, rows in deal(sites, cohort.options).items()}


def evaluate(trial: Trial, cohort: Cohort) -> Outcome:
    protocol, hidden = trial.protocol, cohort.part("hidden")
    hospitals, tests = _hospitals(trial, cohort), read_sites(hidden)
    if "change" in cohort.options:
        tests = resolve(cohort.options["change"])(tests, cohort, protocol)
    try:
        run = federate(trial, hospitals, tests)
    except Rejected as rejected:
        if not rejected.public:
            rejected.substitute = rehearse(trial, cohort.part("public"))
        raise
    training = {name: np.load(files["labels"]) for name, files in sorted(hospitals.items())}
    labels = np.concatenate([site.labels for site in tests])
    scores = np.concatenate([run.scores[site.name] for site in tests])
    report = metrics.describe(labels, scores, np.concatenate(list(training.values())).sum(0), protocol)
    report |= {
        "local": {
            site.name: metrics.headline(site.labels, run.local_scores[site.name], protocol["threshold"])
            for site in tests
        },
        "bytes": total_traffic(run),
        "rounds": run.rounds,
        "training_positives": {name: held.sum(0).tolist() for name, held in training.items()},
        "training_recordings": {name: len(held) for name, held in training.items()},
    }
    if differences := hidden.info.get("differs_from_paper"):
        report["differs_from_paper"] = differences
        report["caveat"] = f"The split is not the paper's, as the counts differ at {', '.join(differences)}."
    return Outcome(
        score=report["global"]["mi_f1"],
        feedback={f"f1_{label['name']}": round(label["f1"]) for label in report["per_label"]},
        metrics=report,
        counts=metrics.tally(labels, scores, protocol["threshold"]),
        classes=label_names(protocol),
        average="micro",
    )
