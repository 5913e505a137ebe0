"""The rules that the host and the images must agree on, loaded from the files that the images get.

They come from the packaged runtime, never from a task repo of the user's.
"""

from typing import TYPE_CHECKING

from ecg_edgebench.paths import PACKAGED_REPO

__path__ = [str(PACKAGED_REPO / "runtime")]  # so `ecg_edgebench.shared.scale` is runtime/scale.py

if TYPE_CHECKING:
    from runtime import evidence, faults, metrics, scale, scoring, submission, tables
else:

    def __getattr__(name):
        """Each when it is first asked for, since some bring NumPy, which is slow to import."""
        if name not in __all__:
            raise AttributeError(name)
        return __import__(f"{__name__}.{name}", fromlist=[name])


__all__ = ["evidence", "faults", "metrics", "scale", "scoring", "submission", "tables"]
