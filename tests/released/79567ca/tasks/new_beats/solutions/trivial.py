"""Call every beat normal."""

from typing import Any


def fit(train: list[Any]) -> None:
    return None


def predict(model: None, record: Any) -> list[str]:
    return ["N"] * len(record.beats)
