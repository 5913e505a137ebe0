"""A linear model of each lead's size."""

from typing import Any

import numpy as np
from sklearn.linear_model import Ridge


def features(recording: Any) -> Any:
    return np.ptp(recording.signal, axis=0)


def fit(train: list[Any]) -> Any:
    return Ridge().fit([features(each) for each in train], [each.target for each in train])


def predict(model: Any, recording: Any) -> Any:
    return model.predict([features(recording)])[0]
