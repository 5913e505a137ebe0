"""Score solution/ on the sample by patient-wise cross-validation, in the judge's own federation."""

import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
from dataset import load_patients, load_sites

from public import metrics
from public.federation import Run, federate, total_traffic, write_files
from public.sites import Site
from public.splitting import by_patient
from runtime.local_scorer import Request, main
from runtime.settings import Settings, load_settings
from runtime.trial import open_trial


def run_fold(settings: Settings, solution: Path, sites: list[Site], held_out: dict[str, list[int]]) -> Run:
    with open_trial(settings, settings.cohort().limits, solution) as trial:
        hospitals, tests = {}, []
        for site in sites:
            rows = held_out[site.name]
            if kept := sorted(set(range(len(site.labels))) - set(rows)):
                hospitals[site.name] = write_files(trial, [(site, row) for row in kept])
            tests.append(Site(site.name, site.signals[rows], site.labels[rows]))
        try:
            return federate(trial, hospitals, tests)
        finally:
            for worker in trial.workers:
                if worker.log.strip():
                    print(f"[{worker.stage}]\n{worker.log.rstrip()}", file=sys.stderr)


def show(
    sites: list[Site], scores: dict[str, Any], local_scores: dict[str, Any], protocol: dict[str, Any]
) -> None:
    labels = np.concatenate([site.labels for site in sites])
    pooled = np.concatenate([scores[site.name] for site in sites])
    report = metrics.describe(labels, pooled, labels.sum(0), protocol)
    print(f"\n{'label':10}{'positives':>10}{'F1':>8}{'AP':>8}")
    for label in report["per_label"]:
        print(f"{label['name']:10}{label['positives']:10}{label['f1']:8.1f}{label['ap']:8.1f}")
    rows = {
        f"LOCAL {site.name}": metrics.headline(site.labels, local_scores[site.name], protocol["threshold"])
        for site in sites
    }
    print(f"\n{'':20}{'Mi-F1':>8}{'mAP':>8}")
    for name, row in (rows | {"GLOBAL": report["global"]}).items():
        print(f"{name:20}{row['mi_f1']:8.1f}{row['map']:8.1f}")
    drops = ", ".join(f"Top-{k} drop {drop:.1f}" for k, drop in report["top_k_drop"].items())
    print(f"\n{drops}, F1-STD {report['f1_std']:.1f}")
    print(f"\nCross-validated score: {report['global']['mi_f1']:.4f}")


def cross_validate(request: Request) -> None:
    settings, sites = load_settings(), load_sites()
    folds = {
        name: by_patient(patients, [1] * request.folds, f"fold {request.seed}")
        for name, patients in load_patients().items()
    }
    scores, local_scores = ({site.name: np.zeros(site.labels.shape) for site in sites} for _ in range(2))
    for fold in range(1 if request.check else request.folds):
        started, held_out = time.monotonic(), {name: rows[fold] for name, rows in folds.items()}
        run = run_fold(settings, request.solution, sites, held_out)
        for name, rows in held_out.items():
            scores[name][rows], local_scores[name][rows] = run.scores[name], run.local_scores[name]
        traffic = total_traffic(run)
        print(
            f"fold {fold + 1} of {request.folds}: {time.monotonic() - started:.1f} s, "
            f"{traffic['up']:,} bytes up and {traffic['down']:,} down",
            file=sys.stderr,
        )
    if not request.check:
        show(sites, scores, local_scores, settings.protocol)


if __name__ == "__main__":
    sys.exit(main(cross_validate, __doc__, folds=range(2, 21), default=4))
