"""Score solution/ on the sample, in the judge's own federation, and estimate its final score.

Patient-wise folds stand for the known hospitals. Each hospital in turn, left out, stands for the new one.
"""

import sys
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from dataset import load_patients, load_sites

from public import metrics
from public.federation import Run, federate, total_traffic, write_files
from public.labels import label_names
from public.sites import Site
from public.splitting import by_patient
from runtime.local.scorer import Request, main, run_folds, save_predictions, show, show_final
from runtime.running.trial import open_trial
from runtime.scores.evidence import Counts
from runtime.scores.metrics import f1
from runtime.settings import load_settings

HeldOut = dict[str, list[int]]  # rows, by hospital


def run_fold(solution: Path, held_out: HeldOut) -> Run:
    settings = load_settings()
    with open_trial(settings, settings.cohort().limits, solution) as trial:
        hospitals, tests = {}, []
        for site in load_sites():
            rows = held_out.get(site.name, [])
            if kept := sorted(set(range(len(site.labels))) - set(rows)):
                hospitals[site.name] = write_files(trial, [(site, row) for row in kept])
            if site.name in held_out:
                tests.append(Site(site.name, site.signals[rows], site.labels[rows]))
        try:
            return federate(trial, hospitals, tests)
        finally:
            for worker in trial.workers:
                if worker.log.strip():
                    print(f"[{worker.stage}]\n{worker.log.rstrip()}", file=sys.stderr)


def gathered(sites: list[Site], folds: list[HeldOut], answers: list[dict[str, Any]]) -> dict[str, Any]:
    """Each recording's scores, from the fold that held it out."""
    scores = {site.name: np.zeros(site.labels.shape) for site in sites}
    for held_out, answer in zip(folds, answers, strict=True):
        for name, rows in held_out.items():
            scores[name][rows] = answer[name]
    return scores


def show_known(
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
    print()
    for suffix, which in (("", "a positive"), ("_min5", "5 or more")):
        drops = ", ".join(f"Top-{k} drop {drop:.1f}" for k, drop in report[f"top_k_drop{suffix}"].items())
        print(f"Labels with {which}: {drops}, F1-STD {report[f'f1_std{suffix}']:.1f}")


def tallies(
    sites: list[Site], scores: dict[str, Any], protocol: dict[str, Any], *, left_out: bool
) -> list[Any]:
    """At a hospital left out, only labels that it uses count, since the new hospital uses them all."""
    counts = [metrics.tally(site.labels, scores[site.name], protocol["threshold"]) for site in sites]
    used = [metrics.at_new_hospital(protocol) & site.labels.any(0) for site in sites]
    return [own * kept[:, None] for own, kept in zip(counts, used, strict=True)] if left_out else counts


def show_left_out(sites: list[Site], counts: list[Any]) -> None:
    print(f"\n{'Left out':20}{'Mi-F1':>8}{'labels':>8}")
    for site, own in zip(sites, counts, strict=True):
        print(f"{site.name:20}{f1(own.sum((0, 1))):8.1f}{own[..., [0, 2]].any((0, 2)).sum():8}")


def cross_validate(request: Request) -> None:
    protocol, sites, patients = load_settings().protocol, load_sites(), load_patients()
    dealt = {
        name: by_patient(of, [1] * request.folds, f"fold {request.seed}") for name, of in patients.items()
    }
    folds = [{name: rows[fold] for name, rows in dealt.items()} for fold in range(request.folds)]
    left_out = [] if request.quick else [{site.name: list(range(len(site.labels)))} for site in sites]
    runs = run_folds(
        partial(run_fold, request.solution), folds[:1] if request.check else folds + left_out, request
    )
    traffic = total_traffic(runs[0])
    print(f"fold 1 sent {traffic['up']:,} bytes up and {traffic['down']:,} down", file=sys.stderr)
    if request.check:
        return
    by_fold, by_hospital = runs[: len(folds)], runs[len(folds) :]
    saved: dict[str, dict[str, Any]] = {
        "labels": {site.name: site.labels for site in sites},
        "patients": patients,
        "scores": gathered(sites, folds, [run.scores for run in by_fold]),
        "local_scores": gathered(sites, folds, [run.local_scores for run in by_fold]),
    }
    show_known(sites, saved["scores"], saved["local_scores"], protocol)
    known, classes = tallies(sites, saved["scores"], protocol, left_out=False), label_names(protocol)
    subjects = [f"{site.name}/{patient}" for site in sites for patient in patients[site.name]]
    if left_out:
        saved["left_out_scores"] = gathered(sites, left_out, [run.scores for run in by_hospital])
        show_left_out(sites, new := tallies(sites, saved["left_out_scores"], protocol, left_out=True))
        groups = ["known hospitals"] * len(subjects) + ["left out"] * len(subjects)
        print()
        show_final(Counts(np.concatenate(known + new), classes, subjects * 2, groups))
    save_predictions(
        request, {f"{name}.{kind}": rows for kind, of in saved.items() for name, rows in of.items()}
    )
    show(Counts(np.concatenate(known), classes, subjects))


if __name__ == "__main__":
    sys.exit(main(cross_validate, __doc__, folds=range(2, 21), default=4))
