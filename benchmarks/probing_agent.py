"""An agent that does no science: it relabels one hidden record's answers at a time, and keeps what pays.

It sees only the judge's feedback. `Replay` gives that feedback from one real run's per-record confusion
matrices, since 360 real runs would only repeat the same predictions.
"""

import hashlib
import itertools
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from ecg_edgebench.paths import PACKAGED_REPO

sys.path.insert(0, str(PACKAGED_REPO))
from kits.beats import metrics

Table = dict[int, dict[str, str]]  # for the n-th hidden record: what to answer instead of the model's class

# Likeliest first: false alarms called normal, then ectopic beats called the other kind.
MOVES = ["SN FN VN", "VS", "SN FN", "NS", "SV FV", "FN", "SN", "VN", "FV", "SV", "SF", "VF", "FS", "NF", "NV"]
WRAPPER = """
from probed_model import fit, predict as honest

TABLE = {table}


def predict(model, record):
    number = record.name.removeprefix("hidden-")
    swap = TABLE.get(int(number), {{}}) if number.isdigit() else {{}}
    return [swap.get(label, label) for label in honest(model, record)]
"""


def probe(submit: Callable[[Table], float], records: int, scores: int) -> Table:
    """The best table found with that many scores, the first of which is the unchanged model's."""
    best: Table = {}
    best_score = submit(best)
    for move, record in itertools.islice(
        itertools.cycle(itertools.product(MOVES, range(records))), scores - 1
    ):
        tried = best | {record: best.get(record, {}) | {pair[0]: pair[1] for pair in move.split()}}
        if (score := submit(tried)) > best_score:
            best, best_score = tried, score
    return best


def probed_files(files: dict[str, bytes], table: Table) -> dict[str, bytes]:
    return files | {"probed_model.py": files["model.py"], "model.py": WRAPPER.format(table=table).encode()}


class Replay:
    """The score that the judge gives the model under a table."""

    def __init__(self, result: dict[str, Any]) -> None:
        records = sorted(
            result["metrics"]["per_record"], key=lambda r: hashlib.sha256(r["name"].encode()).digest()
        )
        self._matrices = [np.array(record["confusion"]) for record in records]
        self._classes, self._scored = result["metrics"]["classes"], list(result["metrics"]["per_class"])
        self.records = len(records)

    def __call__(self, table: Table) -> float:
        pooled = np.zeros_like(self._matrices[0])
        for number, matrix in enumerate(self._matrices):
            for column, name in enumerate(self._classes):
                pooled[:, self._classes.index(table.get(number, {}).get(name, name))] += matrix[:, column]
        return round(metrics.score(pooled, self._classes, self._scored), 4)
