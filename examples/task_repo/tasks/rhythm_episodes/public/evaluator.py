import numpy as np

from runtime.running.trial import Trial
from runtime.running.wire import Message
from runtime.scores.evidence import Counts, Outcome
from runtime.settings import Cohort


def evaluate(trial: Trial, cohort: Cohort) -> Outcome:
    public, hidden, worker, counts = cohort.part("public"), cohort.part("hidden"), trial.start(), []
    names = [f"{record}.{kind}" for record in cohort.subjects("public") for kind in ("signal", "labels")]
    worker.call(Message("fit", arrays={name: public.load(name) for name in names}), public=True)
    for record in cohort.subjects("hidden"):
        true = hidden.load(f"{record}.labels")
        blocks = enumerate(hidden.load(f"{record}.signal").reshape(len(true), -1))
        steps = (Message("step", {"number": number}, {"block": block}) for number, block in blocks)
        alarms = np.array([worker.answer(step, ()) for step in steps]) >= 0.5  # each before the next is sent
        counts.append([[np.sum(alarms & true), np.sum(alarms & ~true), np.sum(~alarms & true)]])
    return Outcome(evidence=Counts(np.array(counts), ["episode"], list(cohort.subjects("hidden").values())))
