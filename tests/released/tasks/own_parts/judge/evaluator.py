import numpy as np

from runtime.parts import Part
from runtime.sandbox import Worker
from runtime.settings import Cohort
from runtime.trial import Outcome, Trial
from runtime.wire import Message


def evaluate(trial: Trial, cohort: Cohort) -> Outcome:
    part: Part = cohort.part("hidden")
    worker: Worker = trial.start()
    rates = part.load("rates")
    called = worker.call(Message("predict", arrays={"rates": rates}), rates.size).arrays["fast"]
    if called.shape != rates.shape:
        raise worker.rejection("predictions", "an answer is malformed")
    true = rates > 100
    counts = np.stack([(true & called).sum(1), (~true & called).sum(1), (true & ~called).sum(1)], 1)[:, None]
    hits, false, missed = counts.sum((0, 1))
    return Outcome(float(200 * hits / (2 * hits + false + missed)), {}, {"hits": int(hits)}, counts, ["fast"], "micro")
