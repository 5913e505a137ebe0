"""What every task's `score.py` shares: its command line, folds side by side, and saved predictions."""

import argparse
import multiprocessing
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from runtime.faults import Fault, Rejected
from runtime.settings import ROOT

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
