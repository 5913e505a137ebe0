"""The hidden evaluator: train on the public patients, score on the hidden ones."""

from kits.beats.judge.scoring import score_hidden
from kits.beats.protocol import FittedModel
from kits.beats.record import read_records
from runtime.settings import Cohort
from runtime.trial import Outcome, Trial


def evaluate(trial: Trial, cohort: Cohort) -> Outcome:
    model = FittedModel(trial, read_records(cohort.part("public"), trial.protocol))
    kit = score_hidden(model, cohort, trial.protocol)
    return Outcome(kit.score, {"tens": int(kit.score // 10)}, {}, kit.counts, kit.classes)
