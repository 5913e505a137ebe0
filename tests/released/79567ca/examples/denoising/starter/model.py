"""Take out the slowest waves, where electrode motion is strongest, and keep each lead's level."""

from typing import Any

from scipy.ndimage import gaussian_filter1d


def fit(train: list[Any]) -> None:
    return None


def predict(model: None, noisy: Any) -> Any:
    return noisy - gaussian_filter1d(noisy, 200, axis=0) + noisy.mean(0)
