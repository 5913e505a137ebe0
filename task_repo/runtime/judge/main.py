"""The judge's entry point. Every path through it gives exactly one result."""

import argparse
import contextlib
import dataclasses
import math
import os
import sys
import time
from pathlib import Path
from typing import get_args

from runtime.confinement.required import Place
from runtime.faults import Fault, Rejected, located
from runtime.judge.emitters import EMITTERS
from runtime.judge.result import Judgement
from runtime.parts import part_digest
from runtime.running import lifeline
from runtime.running.submission import digest, folder_members, refusal, select
from runtime.running.trial import open_trial
from runtime.scores.outcome import score_outcome
from runtime.settings import ROOT, Cohort, load_settings, resolve

TIME_LIMIT_VARIABLE = "ECG_EDGEBENCH_TIME_LIMIT"  # can only shorten: the harness has its own time-out


class _Roles(dict[str, Path]):
    """A cohort's folders, and which of them the evaluator has asked for."""

    def __init__(self, folders: dict[str, Path]) -> None:
        super().__init__(folders)
        self.read: set[str] = set()

    def __getitem__(self, role: str) -> Path:
        self.read.add(role)
        return super().__getitem__(role)


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser()
    parser.add_argument("submission", type=Path)
    parser.add_argument("--emit", choices=EMITTERS, required=True)
    parser.add_argument("--data", type=Path, default=ROOT / "data")
    parser.add_argument("--refused", help="why the submission's files are not acceptable")
    parser.add_argument("--expect", metavar="SHA256", help="the submission's digest, as it was sent")
    parser.add_argument("--place", choices=get_args(Place), default="image", help="which guards must hold")
    return parser.parse_args()


def _data_digest(cohort: Cohort) -> str:
    parts = {role: cohort.part(role) for role in cohort.folders}
    return part_digest({role: part_digest(part.arrays, part.info) for role, part in parts.items()}, {})


def _require_arrival(folder: Path, cohort: Cohort, expected: str) -> None:
    """A harness may ignore an upload that failed, and the submission would get the blame."""
    with contextlib.suppress(Rejected):
        if digest(select(folder_members(folder), cohort.limits)) == expected:
            return
    raise Fault("The submission did not reach the judge whole. Try again.")


def _judge(arguments: argparse.Namespace, result: Judgement) -> None:
    settings = load_settings()
    cohort = settings.cohort(arguments.data)
    result.task, result.cohort, result.scale = settings.task, cohort.name, settings.scale
    result.identity = dict(settings.identity)
    result.identity["data_sha256"] = _data_digest(cohort)
    if arguments.refused:
        raise refusal(arguments.refused)
    if arguments.expect:
        _require_arrival(arguments.submission, cohort, arguments.expect)
    limits = dataclasses.replace(
        cohort.limits,
        seconds=min(cohort.limits.seconds, float(os.environ.get(TIME_LIMIT_VARIABLE) or math.inf)),
        cpus=math.ceil(float(os.environ.get("SFORGE_CPUS") or cohort.limits.cpus)),
    )
    evaluate, roles = resolve("judge.evaluator:evaluate"), _Roles(cohort.folders)
    with open_trial(settings, limits, arguments.submission, arguments.place) as trial:
        try:
            outcome = evaluate(trial, dataclasses.replace(cohort, folders=roles))
        finally:
            for worker in trial.workers:
                worker.stop()
            result.isolation, result.out_of_time = trial.isolation, trial.seconds_left < 0
            result.memory_share = trial.memory_share
            result.log = "".join(worker.log for worker in trial.workers)
    if unread := [role for role in settings.must_read if role not in roles.read]:
        raise Fault(
            f"task.yaml gives a cohort a part of its own as `{unread[0]}`, but the evaluator ignores it. "
            f'Remove the key, or have the evaluator read `cohort.part("{unread[0]}")`.'
        )
    result.scored = score_outcome(outcome, result.scale)


def main() -> int:
    lifeline.hold(KeyboardInterrupt())
    arguments, result, started = _arguments(), Judgement(), time.monotonic()
    try:
        _judge(arguments, result)
    except Rejected as rejected:
        result.rejected = rejected
    except Fault as fault:
        result.fault, result.fault_detail = str(fault), fault.notes
    except KeyboardInterrupt:
        result.fault = "The judge was interrupted."
    except BaseException as error:  # its text may quote hidden data, so the agent gets only the type
        result.fault = f"The evaluator failed with {type(error).__name__}."
        result.fault_detail = located(error)
    result.seconds = time.monotonic() - started
    try:
        EMITTERS[arguments.emit](result)
        sys.stdout.flush()
    except (BrokenPipeError, KeyboardInterrupt):  # nobody waits for it any more
        os._exit(2)
    return 2 if result.fault else 0 if result.scored else 1
