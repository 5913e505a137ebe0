"""What every task's `score.py` shares: its command line, folds side by side, and saved predictions."""

import argparse
import contextlib
import multiprocessing
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from runtime.evidence import Evidence
from runtime.faults import Fault, Rejected
from runtime.metrics import METRICS, Metric
from runtime.scoring import Scorer, interval
from runtime.settings import ROOT, load_settings, resolve
from runtime.tables import subject_key
from runtime.trial import Trial, open_trial

Fold = TypeVar("Fold")
Result = TypeVar("Result")
JOBS = 2  # a fold may use 2 cores and 6 GiB, and an agent has 4 and 16
SAVED = ROOT / "out_of_fold.npz"


@dataclass(frozen=True)
class Request:
    solution: Path
    folds: int
    seed: int
    check: bool  # run one fold, and show no figures
    jobs: int = 1
    save: Path = SAVED
    quick: bool = False  # leave out the estimate of the final score


def subject_folds(subjects: Sequence[str], request: Request) -> list[list[int]]:
    """The positions that each fold holds out, with each subject in one fold. `--check` gets the first."""
    keys = [subject_key(subject) for subject in subjects]
    if len(people := sorted(set(keys))) < 2:
        raise Fault("Cross-validation needs a public part that lists the records of two or more subjects.")
    order = np.random.default_rng(request.seed).permutation(len(people))
    fold_of = {people[person]: place % request.folds for place, person in enumerate(order)}
    count = 1 if request.check else min(request.folds, len(people))
    return [[at for at, key in enumerate(keys) if fold_of[key] == fold] for fold in range(count)]


@contextlib.contextmanager
def local_trial(request: Request) -> Iterator[Trial]:
    """A trial of the solution under the judge's limits, after which the end of its output is shown."""
    settings = load_settings()
    with open_trial(settings, settings.cohort().limits, request.solution) as trial:
        try:
            yield trial
        finally:
            for worker in trial.workers:
                worker.stop()
                print(worker.log, end="", file=sys.stderr)


def show(evidence: Evidence, metric: str) -> None:
    scorer = Scorer(evidence, METRICS[metric] if metric in METRICS else Metric(resolve(metric)))
    low, high = interval(scorer.resampled) or (np.nan, np.nan)
    print(f"{metric} over {len(scorer.subjects)} patients, with the 95% interval {low:.1f} to {high:.1f}")
    print(f"Cross-validated score: {scorer.score:.4f}")


def _timed(run: Callable[[Fold], Result], fold: Fold, name: str) -> Result:
    started = time.monotonic()
    result = run(fold)
    print(f"{name}: {time.monotonic() - started:.1f} s", file=sys.stderr, flush=True)
    return result


def run_folds(run: Callable[[Fold], Result], folds: Sequence[Fold], request: Request) -> list[Result]:
    """`run` on each fold, `request.jobs` at a time. It goes to another process, so it must pickle."""
    names = [f"fold {number} of {len(folds)}" for number in range(1, len(folds) + 1)]
    with ProcessPoolExecutor(min(request.jobs, len(folds)), multiprocessing.get_context("fork")) as pool:
        return list(pool.map(_timed, [run] * len(folds), folds, names))


def save_predictions(request: Request, arrays: Mapping[str, Any]) -> None:
    """Write the out-of-fold predictions, which `numpy.load` reads back by these names."""
    partial = request.save.with_name(f".{request.save.name}.partial")
    try:
        with partial.open("wb") as stream:
            np.savez_compressed(stream, **arrays)
        partial.replace(request.save)
    except OSError as error:
        raise Fault(f"Cannot write {request.save}: {error.strerror}. Give --save another file.") from error
    print(f"Saved the out-of-fold predictions in {request.save}", file=sys.stderr)


def main(
    cross_validate: Callable[[Request], None], description: str | None, folds: range, default: int
) -> int:
    allowed = f"{folds[0]} to {folds[-1]}"
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("solution", nargs="?", type=Path, default=ROOT / "solution")
    parser.add_argument("--folds", type=int, default=default, help=f"{allowed} (default {default})")
    parser.add_argument("--seed", type=int, default=0, help="another seed deals the patients out anew")
    parser.add_argument("--check", action="store_true", help="only check the interface, on one fold")
    parser.add_argument("--quick", action="store_true", help="leave out the estimate of the final score")
    parser.add_argument("--jobs", type=int, default=JOBS, help=f"folds at a time (default {JOBS})")
    parser.add_argument(
        "--save", type=Path, default=SAVED, help=f"for the predictions (default {SAVED.name})"
    )
    request = Request(**vars(parser.parse_args()))
    if request.folds not in folds or request.seed < 0 or request.jobs < 1:
        parser.error(f"--folds must be from {allowed}, --seed 0 or more, and --jobs 1 or more")
    try:
        cross_validate(request)
    except Rejected as rejected:
        print(f"INVALID (gate {rejected.gate}): {rejected.explain(to_agent=False)}")
        return 1
    except Fault as fault:
        print(f"error: {fault}", file=sys.stderr)
        return 2
    if request.check:
        print("The interface is in order: 3 of 3 gates passed.")
    return 0
