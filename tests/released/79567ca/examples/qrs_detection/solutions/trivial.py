"""A beat every second."""

from typing import Any


def fit(train: Any, fs: int) -> None:
    return None


def predict(model: None, signal: Any, fs: int) -> list[int]:
    return list(range(0, len(signal), fs))
