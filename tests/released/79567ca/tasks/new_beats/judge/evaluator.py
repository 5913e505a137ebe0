"""The hidden evaluator: train on the public patients, score on the hidden ones."""

from kits.beats.judge.scoring import score_hidden
from kits.beats.protocol import FittedModel
from kits.beats.record import read_records
from runtime.running.trial import Trial
from runtime.scores.evidence import Outcome
from runtime.settings import Cohort


def evaluate(trial: Trial, cohort: Cohort) -> Outcome:
    model = FittedModel(trial, read_records(cohort.part("train"), trial.protocol))
    return score_hidden(model, cohort, trial.protocol)
