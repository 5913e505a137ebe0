"""Backups and copies hold the same run again."""

import dataclasses
from collections import defaultdict

from ecg_edgebench.analysis.runs.model import AgentRun


def _identity(run: AgentRun) -> object:
    if not run.started_at:  # without any time, two runs of one name cannot be told from a copy
        return run.folder
    # No two runs start in the same microsecond. A time in whole seconds needs the run's name too.
    return run.contestant, run.started_at, None if run.started_at % 1 else run.given_id


def _lacks(run: AgentRun) -> tuple[object, ...]:
    """The whole run sorts first."""
    kept = [each for each in run.rounds if each.files.exists()]
    told = (run.cohort, run.seconds, run.tokens)
    return -len(run.rounds), -len(kept), told.count(None), len(run.flags), run.id != run.given_id, run.folder


def without_copies(runs: list[AgentRun]) -> tuple[list[AgentRun], list[str]]:
    """Each run once, as its fullest copy has it, and a sentence on each other copy."""
    alike = defaultdict(list)
    for run in sorted(runs, key=_lacks):
        alike[_identity(run)].append(run)
    kept, copies = [], []
    for whole, *others in alike.values():
        kept.append(dataclasses.replace(whole, aliases=frozenset(other.id for other in others)))
        copies += [f"{other.id}: {other.folder} holds the same run as {whole.folder}." for other in others]
    return kept, copies
