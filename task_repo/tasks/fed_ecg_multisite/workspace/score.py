"""Score solution/ on the sample by patient-wise cross-validation, in the judge's own federation."""

import argparse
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
from runtime.faults import Fault, Rejected
from runtime.settings import ROOT, Settings, load_settings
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


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("solution", nargs="?", type=Path, default=ROOT / "solution")
    parser.add_argument("--folds", type=int, default=4, help="2 to 20 (default 4)")
    parser.add_argument("--seed", type=int, default=0, help="another seed deals the patients out anew")
    parser.add_argument("--check", action="store_true", help="only check the interface, on one fold")
    arguments = parser.parse_args()
    if not 2 <= arguments.folds <= 20:
        parser.error("--folds must be from 2 to 20")
    try:
        settings, sites = load_settings(), load_sites()
        folds = {
            name: by_patient(patients, [1] * arguments.folds, f"fold {arguments.seed}")
            for name, patients in load_patients().items()
        }
        scores, local_scores = ({site.name: np.zeros(site.labels.shape) for site in sites} for _ in range(2))
        for fold in range(1 if arguments.check else arguments.folds):
            started, held_out = time.monotonic(), {name: rows[fold] for name, rows in folds.items()}
            run = run_fold(settings, arguments.solution, sites, held_out)
            for name, rows in held_out.items():
                scores[name][rows], local_scores[name][rows] = run.scores[name], run.local_scores[name]
            traffic = total_traffic(run)
            print(
                f"fold {fold + 1} of {arguments.folds}: {time.monotonic() - started:.1f} s, "
                f"{traffic['up']:,} bytes up and {traffic['down']:,} down",
                file=sys.stderr,
            )
    except Rejected as rejected:
        print(f"INVALID (gate {rejected.gate}): {rejected.explain(to_agent=False)}")
        return 1
    except Fault as fault:
        print(f"error: {fault}", file=sys.stderr)
        return 2
    if arguments.check:
        print("The interface is in order: 3 of 3 gates passed.")
    else:
        show(sites, scores, local_scores, settings.protocol)
    return 0


if __name__ == "__main__":
    sys.exit(main())
