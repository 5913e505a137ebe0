"""Always raise the alarm."""

from typing import Any


def fit(train: list[tuple[Any, Any]], fs: int) -> None:
    return None


class Monitor:
    def __init__(self, model: None, fs: int) -> None:
        pass

    def step(self, block: Any) -> bool:
        return True
