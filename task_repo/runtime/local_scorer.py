"""The command line that every task's `score.py` shares."""

import argparse
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from runtime.faults import Fault, Rejected
from runtime.settings import ROOT


@dataclass(frozen=True)
class Request:
    solution: Path
    folds: int
    seed: int
    check: bool  # run one fold, and show no figures


def main(
    cross_validate: Callable[[Request], None], description: str | None, folds: range, default: int
) -> int:
    allowed = f"{folds[0]} to {folds[-1]}"
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("solution", nargs="?", type=Path, default=ROOT / "solution")
    parser.add_argument("--folds", type=int, default=default, help=f"{allowed} (default {default})")
    parser.add_argument("--seed", type=int, default=0, help="another seed deals the patients out anew")
    parser.add_argument("--check", action="store_true", help="only check the interface, on one fold")
    request = Request(**vars(parser.parse_args()))
    if request.folds not in folds or request.seed < 0:
        parser.error(f"--folds must be from {allowed}, and --seed 0 or more")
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
