"""The 9/7 wavelet transform by lifting, along the last axis. It is nearly orthonormal, at any length."""

import functools
from typing import Any

import numpy as np

_LIFTS = (-1.586134342, -0.05298011854, 0.8829110762, 0.4435068522)
_GAIN = 1.149604398
_SHORT = 512  # up to here, one product with a matrix is faster than the steps


def band_edges(length: int, levels: int) -> list[int]:
    """Where each band starts among the coefficients, the coarsest first, and their end."""
    return [0, *(-(-length >> level) for level in range(levels, -1, -1))]


def _lift(even: Any, odd: Any, step: int, sign: int) -> None:
    target, source = (even, odd) if step % 2 else (odd, even)
    padded = np.concatenate([source[..., : step % 2], source, source[..., -1:]], -1)
    size = target.shape[-1]
    target += sign * _LIFTS[step] * (padded[..., :size] + padded[..., 1 : size + 1])


def _analyse(signal: Any, levels: int) -> Any:
    found = np.array(signal, float)
    for size in band_edges(found.shape[-1], levels)[:1:-1]:
        even, odd = found[..., 0:size:2].copy(), found[..., 1:size:2].copy()
        for step in range(4):
            _lift(even, odd, step, 1)
        found[..., :size] = np.concatenate([even * _GAIN, odd / _GAIN], -1)
    return found


def _synthesise(coefficients: Any, levels: int) -> Any:
    found = np.array(coefficients, float)
    for size in band_edges(found.shape[-1], levels)[2:]:
        even, odd = found[..., : -(-size // 2)] / _GAIN, found[..., -(-size // 2) : size] * _GAIN
        for step in (3, 2, 1, 0):
            _lift(even, odd, step, -1)
        found[..., 0:size:2], found[..., 1:size:2] = even, odd
    return found


@functools.cache
def _matrices(length: int, levels: int) -> tuple[Any, Any]:
    """Scaled so that each coefficient's error counts alike in the signal, at the ends too."""
    back = _synthesise(np.eye(length), levels)
    norms = np.linalg.norm(back, axis=1)
    return _analyse(np.eye(length), levels) * norms, back / norms[:, None]


def analyse(signal: Any, levels: int) -> Any:
    length = signal.shape[-1]
    return signal @ _matrices(length, levels)[0] if length <= _SHORT else _analyse(signal, levels)


def synthesise(coefficients: Any, levels: int) -> Any:
    length = coefficients.shape[-1]
    return (
        coefficients @ _matrices(length, levels)[1] if length <= _SHORT else _synthesise(coefficients, levels)
    )


def around(sizes: Any) -> Any:
    """The mean of each one's four nearest neighbours."""
    return np.convolve(sizes, [0.15, 0.35, 0, 0.35, 0.15])[2:-2]
