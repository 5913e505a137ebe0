"""A task's scale, as SForge rescales a score to between 0 and 100."""

from ecg_edgebench.delivery.sforge1_files import LogRescale, Rescale
from ecg_edgebench.results import Scale


def rescale_of(scale: Scale) -> Rescale | LogRescale:
    if scale.log:
        return LogRescale(
            kind="log_max" if scale.sign > 0 else "log_min", baseline=scale.worst, expert=scale.best
        )
    return Rescale(kind="linear", lower=scale.worst, upper=scale.best)
