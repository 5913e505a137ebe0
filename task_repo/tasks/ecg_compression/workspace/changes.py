"""What changed since the last run on the same recordings: in all, in each group and source, and by record."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from public.round_trip import Passage, evidence
from runtime.local.scorer import scored
from runtime.scores.evidence import Totals
from runtime.scores.scorer import interval

RECORDS_SHOWN = 5


def _paired(now: Totals, costs_before: NDArray[Any], rows: NDArray[np.bool_]) -> str:
    """The change in the score of these rows, with its 95% interval over patients."""
    subjects, groups = (np.array(each)[rows].tolist() for each in (now.subjects, now.groups))
    after = Totals({name: np.array(sums)[rows] for name, sums in now.sums.items()}, subjects, groups)
    before = dataclasses.replace(after, sums={**after.sums, "denominator": costs_before[rows]})
    new, old = scored(after), scored(before)
    low, high = interval(100 * (new.resampled / old.resampled - 1)) or (np.nan, np.nan)
    verdict = "better" if low > 0 else "worse" if high < 0 else "no clear change"
    return f"{100 * (new.score / old.score - 1):+.2f}% ({low:+.2f} to {high:+.2f}), {verdict}"


def _contributions(groups: NDArray[Any], now: NDArray[Any], before: NDArray[Any]) -> NDArray[np.float64]:
    """Each row's part of the change in the score's logarithm. They add up to it."""
    parts = np.zeros(len(groups))
    for group in set(groups):
        own = groups == group
        new, old = now[own].sum(), before[own].sum()
        worth_of_a_byte = np.log(old / new) / (old - new) if old != new else 1 / new
        parts[own] = (before[own] - now[own]) * worth_of_a_byte
    return parts / len(set(groups))


def show_change(passages: Sequence[Passage], costs_before: NDArray[Any]) -> None:
    now = evidence(passages)
    records = [coded.recording.record for passage in passages for coded in passage.coded]
    names, sources = (np.array([record[key] for record in records]) for key in ("name", "source"))
    groups, costs = np.array(now.groups), np.array(now.sums["denominator"])
    print(
        f"Against the last run on these recordings: {_paired(now, costs_before, np.full(len(costs), True))}."
    )
    changed = costs != costs_before
    for column in (groups, sources):
        for value in sorted(set(column[changed]) - {""}):
            print(f"  {value:18}{_paired(now, costs_before, column == value)}")
    parts = _contributions(groups, costs, costs_before)
    by_record = {name: parts[names == name].sum() for name in names[changed]}
    if by_record:
        print("The records that decide it, with their part of the change:")
    for name in sorted(by_record, key=lambda name: -abs(by_record[name]))[:RECORDS_SHOWN]:
        row = np.argmax(np.abs(parts) * (names == name))
        share = costs[row] / costs[groups == groups[row]].sum()
        print(
            f"  {name:12}{sources[row]:10}{100 * by_record[name]:+.2f}%, "
            f"most of it in {groups[row]}, where it has {share:.0%} of the bytes"
        )
