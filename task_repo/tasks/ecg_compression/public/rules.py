"""What an answer costs, and when a reconstruction keeps its bounds."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

RAW_BYTES = 2  # for each sample
FRAME_BYTES = 1  # for each block of a recording that comes block by block
ROUNDING = 1e-9  # of a bound, so that an error exactly at it passes in any arithmetic


def most_bytes(samples: int) -> int:
    """The longest answer that is taken."""
    return 4 * RAW_BYTES * samples + (64 << 10)


def answer_cost(length: int, *, framed: bool) -> int:
    return max(1, length) + FRAME_BYTES * framed


def recording_cost(answers_cost: int, samples: int, *, kept: bool) -> int:
    """One that broke a bound still pays for its answers, or it could carry other recordings for nothing."""
    return answers_cost if kept else answers_cost + RAW_BYTES * samples


def errors_of(samples: NDArray[Any], decoded: NDArray[Any], info: dict[str, Any]) -> NDArray[np.float64]:
    """In microvolts. NaN counts as farther off than any bound, and so does what would overflow."""
    with np.errstate(over="ignore", invalid="ignore"):
        return np.asarray(np.fmin(np.abs(decoded - samples) * info["microvolts"], 1e9))


def keeps_bounds(errors: NDArray[np.float64], info: dict[str, Any]) -> bool:
    rms, peak = (info[bound] * (1 + ROUNDING) for bound in ("rms", "peak"))
    return bool(errors.max() <= peak and (errors**2).mean(0).max() <= rms**2)
