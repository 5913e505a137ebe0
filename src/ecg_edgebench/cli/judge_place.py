"""The choice of where a judge runs."""

from ecg_edgebench import releases
from ecg_edgebench.errors import CannotDo, progress
from ecg_edgebench.judging.runners import ConfinedHere, Runner
from ecg_edgebench.paths import Repo


def _base_image(repo: Repo) -> str:
    from ecg_edgebench.containers import engine
    from ecg_edgebench.harness.base_image import ensure_base

    return ensure_base(engine.connect(), repo)


def in_docker() -> Runner:
    from ecg_edgebench.containers import engine
    from ecg_edgebench.containers.runner import InContainer

    return InContainer(engine.connect(), _base_image)


def for_untrusted(*, use_docker: bool, backend: str = "local") -> Runner:
    """For submissions that nobody has read: Docker if it is there, else this machine if it can confine."""
    if backend == "local" and not use_docker:
        return ConfinedHere()
    if backend != "local":
        releases.locate()
        from ecg_edgebench.containers import engine
        from ecg_edgebench.harness.judge_only import ThroughSForge

        return ThroughSForge(engine.connect(), backend)
    try:
        return in_docker()
    except CannotDo:
        progress("No Docker daemon answers, so submissions are confined on this machine.")
        return ConfinedHere()
