"""The training data, ready to use: `from dataset import load_train`."""

from typing import Any

from numpy.typing import NDArray

from runtime.settings import load_settings


def load_train() -> dict[str, NDArray[Any]]:
    """Each array by the name that the task's builder gave it. They are read-only: copy one to change it."""
    part = load_settings().cohort().part("public")
    return {name: part.load(name) for name in part.arrays}
