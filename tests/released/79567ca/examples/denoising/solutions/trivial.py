"""Leave the noise in."""

from typing import Any


def fit(train: list[Any]) -> None:
    return None


def predict(model: None, noisy: Any) -> Any:
    return noisy
