"""What every task's `score.py` shares: its command line, folds side by side, and saved predictions."""

import argparse
import contextlib
import multiprocessing
import os
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from runtime.faults import Fault, Rejected
from runtime.files import replacing
from runtime.running import lifeline
from runtime.running.submission import MARK, SOURCE_SUFFIXES, folder_members, select
from runtime.running.trial import Trial, open_trial
from runtime.scores.evidence import Evidence
from runtime.scores.outcome import scorer_of
from runtime.scores.scorer import Scorer
from runtime.settings import ROOT, load_settings
from runtime.subjects import subject_key

Fold = TypeVar("Fold")
Value = TypeVar("Value")
JOBS = 2  # a fold may use 2 cores and 6 GiB, and an agent has 4 and 16
SAVED = ROOT / "out_of_fold.npz"


class _Stopped(SystemExit):
    """By a signal. It ends the scorer, and each fold's process, without a traceback."""


@dataclass(frozen=True)
class Request:
    solution: Path
    folds: int
    seed: int
    check: bool  # run one fold, and show no figures
    jobs: int = 1
    save: Path = SAVED
    quick: bool = False  # leave out the estimate of the final score
    hold_out: tuple[str, ...] = ()  # records or subjects, which then make the only fold

    @property
    def wants_final(self) -> bool:
        return not (self.quick or self.check)


def subject_folds(subjects: Sequence[str], request: Request, names: Sequence[str] = ()) -> list[list[int]]:
    """The positions that each fold holds out, with each subject in one fold. `--check` gets the first.

    `--hold-out` gives one fold, of the subjects that it names, or whose records it names among `names`.
    """
    keys = [subject_key(subject) for subject in subjects]
    if len(people := sorted(set(keys))) < 2:
        raise Fault("Cross-validation needs a public part that lists the records of two or more subjects.")
    if request.hold_out:
        known = {key: key for key in keys} | dict(zip(map(subject_key, names), keys, strict=False))
        held = {known.get(subject_key(name)) for name in request.hold_out}
        if None in held or len(held) == len(people):
            raise Fault(
                "--hold-out must name some of your records or patients, but not all. Check the names."
            )
        return [[at for at, key in enumerate(keys) if key in held]]
    order = np.random.default_rng(request.seed).permutation(len(people))
    fold_of = {people[person]: place % request.folds for place, person in enumerate(order)}
    count = 1 if request.check else min(request.folds, len(people))
    return [[at for at, key in enumerate(keys) if fold_of[key] == fold] for fold in range(count)]


@contextlib.contextmanager
def local_trial(request: Request) -> Iterator[Trial]:
    """A trial of the solution under the judge's limits, after which the end of its output is shown."""
    settings = load_settings()
    with open_trial(settings, settings.limits, request.solution) as trial:
        try:
            yield trial
        finally:
            for worker in trial.workers:
                worker.stop()
                print(worker.log, end="", file=sys.stderr)


def scored(evidence: Evidence) -> Scorer:
    """As the judge scores it."""
    return scorer_of(evidence, load_settings().scale)


def _show_groups(scorer: Scorer) -> None:
    if scorer.groups:
        print("By group: " + ", ".join(f"{name} {scorer.scale.show(x)}" for name, x in scorer.groups.items()))


def _interval(scorer: Scorer) -> str:
    return scorer.scale.show_interval(scorer.interval or (np.nan, np.nan))


def show_final(evidence: Evidence) -> None:
    """`evidence` is of the held-out patients under the conditions of the final score."""
    _show_groups(scorer := scored(evidence))
    shown = scorer.scale.show(scorer.score)
    print(f"Estimated final score: {shown} (95% interval over patients: {_interval(scorer)})\n")


def show(evidence: Evidence) -> None:
    _show_groups(scorer := scored(evidence))
    name, patients = scorer.scale.metric_name, len(scorer.subjects)
    print(f"{name} over {patients} patients, with the 95% interval {_interval(scorer)}")
    print(f"Cross-validated score: {scorer.score:.{scorer.scale.stored_digits}f}")


def _timed(run: Callable[[Fold], Value], fold: Fold, name: str) -> Value:
    started = time.monotonic()
    try:
        result = run(fold)
    except _Stopped:  # it has tidied up, and the pool would hand it the next fold
        os._exit(2)
    print(f"{name}: {time.monotonic() - started:.1f} s", file=sys.stderr, flush=True)
    return result


def run_folds(run: Callable[[Fold], Value], folds: Sequence[Fold], request: Request) -> list[Value]:
    """`run` on each fold, `request.jobs` at a time. It goes to another process, so it must pickle."""
    forking = multiprocessing.get_context("fork")
    pool = ProcessPoolExecutor(min(request.jobs, len(folds)), forking, lifeline.follow_parent)
    try:
        started = [
            pool.submit(_timed, run, fold, f"fold {number} of {len(folds)}")
            for number, fold in enumerate(folds, 1)
        ]
        return [each.result() for each in started]
    except _Stopped:
        for process in multiprocessing.active_children():
            process.terminate()
        raise
    finally:
        pool.shutdown(cancel_futures=True)


def save_arrays(file: Path, arrays: Mapping[str, Any]) -> None:
    """Whole or not at all. `numpy.load` reads them back by these names."""
    try:
        with replacing(file) as partial, partial.open("wb") as stream:
            np.savez_compressed(stream, **arrays)
    except OSError as error:
        raise Fault(f"Cannot write {file}: {error.strerror}. Check its folder and the free space.") from error


def save_predictions(request: Request, arrays: Mapping[str, Any]) -> None:
    save_arrays(request.save, arrays)
    print(f"Saved the out-of-fold predictions in {request.save}", file=sys.stderr)


def _warn_of_saved_weights(request: Request) -> None:
    files = select(folder_members(request.solution), load_settings().limits)
    if saved := [name for name in files if not name.lower().endswith(SOURCE_SUFFIXES) and name != MARK]:
        print(
            f"warning: if {saved[0]} holds weights that you trained, the folds test on patients whom they "
            "have seen, and the score is too good. Train them without some patients, and name those with "
            "--hold-out.",
            file=sys.stderr,
        )


@contextlib.contextmanager
def exiting_on_failure() -> Iterator[None]:
    """Tells a local scorer's failure in plain words. After a signal, it tidies up and exits."""
    lifeline.hold(_Stopped(2))
    try:
        yield
    except Rejected as rejected:
        print(f"INVALID (gate {rejected.gate}): {rejected.explain(to_agent=False)}")
        sys.exit(1)
    except Fault as fault:
        print(f"error: {fault}\n{fault.notes}".strip(), file=sys.stderr)
        sys.exit(2)


def main(
    cross_validate: Callable[[Request], None],
    description: str | None,
    folds: range,
    default: int,
    *,
    estimates_final: bool = True,
    holds_out: bool = False,
) -> int:
    """The last two say which flags to offer. `holds_out` needs folds from `subject_folds`."""
    allowed = f"{folds[0]} to {folds[-1]}"
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("solution", nargs="?", type=Path, default=ROOT / "solution")
    parser.add_argument("--folds", type=int, default=default, help=f"{allowed} (default {default})")
    parser.add_argument("--seed", type=int, default=0, help="another seed deals the patients out anew")
    parser.add_argument("--check", action="store_true", help="only check the interface, on one fold")
    quick = "leave out the estimate of the final score" if estimates_final else argparse.SUPPRESS
    parser.add_argument("--quick", action="store_true", help=quick)
    if holds_out:
        parser.add_argument(
            "--hold-out",
            type=lambda names: tuple(name.strip() for name in names.split(",")),
            default=(),
            metavar="A,B",
            help="test only on these records' patients, such as those that your saved weights never saw",
        )
    parser.add_argument("--jobs", type=int, default=JOBS, help=f"folds at a time (default {JOBS})")
    parser.add_argument(
        "--save", type=Path, default=SAVED, help=f"for the predictions (default {SAVED.name})"
    )
    request = Request(**vars(parser.parse_args()))
    if request.folds not in folds or request.seed < 0 or request.jobs < 1:
        parser.error(f"--folds must be from {allowed}, --seed 0 or more, and --jobs 1 or more")
    with exiting_on_failure():
        if holds_out and not (request.hold_out or request.check):
            _warn_of_saved_weights(request)
        cross_validate(request)
    if request.check:
        print("The interface is in order: 3 of 3 gates passed.")
    return 0
