import numpy as np

from runtime.running.trial import Trial
from runtime.running.wire import Message
from runtime.scores.evidence import Counts, Outcome
from runtime.settings import Cohort


def count(beats: list[int], found: list[float], reach: float) -> list[int]:
    """True positives, false positives and false negatives. Each detection finds at most one beat."""
    hits, left = 0, sorted(found, reverse=True)
    for beat in beats:
        while left and left[-1] < beat - reach:
            left.pop()
        if left and left[-1] <= beat + reach:
            hits, _ = hits + 1, left.pop()
    return [hits, len(found) - hits, len(beats) - hits]


def evaluate(trial: Trial, cohort: Cohort) -> Outcome:
    public, hidden, subjects = cohort.part("public"), cohort.part("hidden"), cohort.subjects("hidden")
    worker, fs, counts = trial.start(), hidden.info["fs"], []
    fields = {"names": list(cohort.subjects("public")), "fs": public.info["fs"]}
    worker.call(Message("fit", fields, {name: public.load(name) for name in public.arrays}), public=True)
    for name in subjects:
        signal = hidden.load(f"{name}.signal")
        reply = worker.call(Message("predict", {"fs": fs}, {"signal": signal}), len(signal) // 10 * 8)
        found = reply.arrays.get("found")
        if found is None or found.ndim != 1 or not ((found >= 0) & (found < len(signal))).all():
            raise worker.rejection("predictions", "an answer is not a list of positions in the signal")
        beats = hidden.load(f"{name}.beats").tolist()
        counts.append([count(beats, found.tolist(), trial.protocol["tolerance"] * fs)])
    return Outcome(evidence=Counts(np.array(counts), ["beat"], list(subjects.values())))
