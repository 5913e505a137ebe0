"""Seeded splits of one site's recordings."""

import hashlib
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

PAPER_SEED = 2
PAPER_TEST_SHARE = 0.2
MAX_SAMPLE = 200


def by_patient(subjects: Sequence[str], shares: Sequence[float], seed: str) -> list[list[int]]:
    """Row numbers for each share, ascending, with all of a patient's rows in one of them.

    Patients are ordered by a hash, since NumPy's generators may change between versions.
    """
    rows_of = defaultdict(list)
    for row, subject in enumerate(subjects):
        rows_of[subject].append(row)
    ends = np.rint(np.cumsum(shares) / sum(shares) * len(subjects))
    groups: list[list[int]] = [[] for _ in shares]
    dealt = 0
    for subject in sorted(rows_of, key=lambda subject: hashlib.sha256(f"{seed}/{subject}".encode()).digest()):
        groups[int(np.searchsorted(ends, dealt, side="right"))] += rows_of[subject]
        dealt += len(rows_of[subject])
    return [sorted(group) for group in groups]


def sample_of(subjects: Sequence[str]) -> list[int]:
    """The rows of a site's training set that the agent holds: a third, and `MAX_SAMPLE` at most."""
    size = max(1, min(len(subjects) // 3, MAX_SAMPLE))
    return by_patient(subjects, [size, len(subjects) - size], "sample")[0][:size]


def as_in_paper(count: int) -> tuple[list[int], list[int]]:
    """Training and test rows of FedCVD's shipped tables. It goes by recording, so patients cross it."""
    order = np.random.RandomState(PAPER_SEED).permutation(count).tolist()
    test = round(PAPER_TEST_SHARE * count)
    return sorted(order[test:]), sorted(order[:test])


def feedback_and_sealed(subjects: Sequence[str], signals: Sequence[str]) -> tuple[list[int], list[int]]:
    """The paper's test rows in two, given each row's patient and the digest of its signal.

    The second half takes only patients without a recording in training. One whose signal was also published
    under another name, in training or in the first half, is in neither.
    """
    train, test = as_in_paper(len(subjects))
    trained = {subjects[row] for row in train}
    free = [row for row in test if subjects[row] not in trained]
    size = min(len(free), (len(test) + 1) // 2)
    chosen = (
        by_patient([subjects[row] for row in free], [len(free) - size, size], "sealed")[1] if free else []
    )
    sealed = {free[at] for at in chosen}
    seen = {signal for row, signal in enumerate(signals) if row not in sealed}
    twins = {subjects[row] for row in sealed if signals[row] in seen}
    return [row for row in test if row not in sealed], sorted(
        row for row in sealed if subjects[row] not in twins
    )
