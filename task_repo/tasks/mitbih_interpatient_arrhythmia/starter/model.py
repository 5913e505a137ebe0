"""Starter: class-balanced logistic regression on RR intervals and the first lead's waveform."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

if TYPE_CHECKING:
    from kits.beats.record import Record

# 30 samples from 0.25 s before a beat to 0.45 s after it; every given beat has that much room.
OFFSETS = np.linspace(-90, 161, 30).round().astype(int)


def features(record: Record) -> NDArray[Any]:
    """One row per beat: the RR intervals before and after it, then its waveform."""
    intervals = np.diff(record.beats) / record.fs
    # The first and last beats lack a neighbour, so they borrow the nearest interval.
    intervals = np.pad(intervals, 1, mode="edge") if len(intervals) else np.ones(2)
    waveform = record.signal[record.beats[:, None] + OFFSETS, 0]
    waveform = waveform - np.median(waveform, axis=1, keepdims=True)  # removes baseline wander
    return np.column_stack([intervals[:-1], intervals[1:], waveform])


def fit(train: list[Record]) -> Pipeline:
    """Learn from labelled records. Whatever this returns is passed to `predict`."""
    rows = np.concatenate([features(record) for record in train])
    labels = np.concatenate([np.asarray(record.labels) for record in train])
    scored = labels != "Q"
    model = make_pipeline(StandardScaler(), LogisticRegression(class_weight="balanced", max_iter=1000))
    return model.fit(rows[scored], labels[scored])


def predict(model: Pipeline, record: Record) -> list[str]:
    """One of N, S, V, F or Q for each of `record.beats`."""
    return [str(label) for label in model.predict(features(record))]
