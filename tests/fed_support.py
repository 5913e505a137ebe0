"""What the Fed-ECG tests share. Importing it makes the task's own packages importable."""

import sys
import textwrap

from support import FED, ROOT, judged, load, write_model

TASK = load(FED)
PROTOCOL = TASK.protocol
sys.path += [str(TASK.folder), str(ROOT / "benchmarks")]

PLAIN = """
import os, time
import numpy as np
ROUNDS = 3
def start(): return {"w": np.zeros(4)}
def train(site, shared, round): return shared
def aggregate(shared, updates, round): return updates[0]
def predict(shared, signals): return np.zeros((len(signals), 20))
"""


def plain_model(folder, changes=""):
    """A do-nothing submission, with some of its names defined anew."""
    return write_model(folder, PLAIN + textwrap.dedent(changes))


def judge_plain(folder, changes="", *arguments, **options):
    return judged(plain_model(folder, changes), *arguments, task=FED, **options)


class Folder:
    """Stands in for a `Build`, with every source in one folder."""

    protocol = PROTOCOL

    def __init__(self, root):
        self.root = self.scratch = root

    def fetch_unpinned(self, source, file):
        from runtime.faults import Missing

        if not (self.root / file).is_file():
            raise Missing(file)
        return self.root / file

    def discard(self, *paths):
        pass
