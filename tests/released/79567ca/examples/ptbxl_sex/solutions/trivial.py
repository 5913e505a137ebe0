"""Give every recording the mean of the training targets."""

from typing import Any

import numpy as np


def fit(train: list[Any]) -> Any:
    return np.mean([recording.target for recording in train], axis=0)


def predict(model: Any, recording: Any) -> Any:
    return model
