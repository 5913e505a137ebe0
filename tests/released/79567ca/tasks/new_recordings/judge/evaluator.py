"""The hidden evaluator is the kit's: train on the public patients, score on the hidden ones."""

from kits.recordings.judge.scoring import evaluate

__all__ = ["evaluate"]
