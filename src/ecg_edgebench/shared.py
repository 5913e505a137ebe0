"""The rules that the host and the images must agree on, loaded from the files that the images get.

They come from the packaged runtime, never from a task repo of the user's. It is imported as the package that
it is, but under a name of ours: a wheel must not claim `runtime`, which is a task's name for it.
"""

import importlib
import importlib.util
import sys
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

from ecg_edgebench.paths import PACKAGED_REPO

MODULES = {
    "evidence": "scores.evidence",
    "faults": "faults",
    "metrics": "scores.metrics",
    "mirrors": "sources.mirrors",
    "scale": "scores.scale",
    "scoring": "scores.scorer",
    "subjects": "subjects",
    "submission": "running.submission",
    "tables": "reading.tables",
    "task_json": "task_json",
}


def packaged(path: str) -> ModuleType:
    """A module of the packaged task repo, such as `runtime.faults`. Its own imports must be relative."""
    top, _, rest = path.partition(".")
    if (name := f"_ecg_edgebench_{top}") not in sys.modules:
        spec = importlib.util.spec_from_file_location(name, Path(PACKAGED_REPO, top, "__init__.py"))
        assert spec and spec.loader
        spec.loader.exec_module(sys.modules.setdefault(name, importlib.util.module_from_spec(spec)))
    return importlib.import_module(f"{name}.{rest}")


if TYPE_CHECKING:
    from runtime import faults, subjects, task_json
    from runtime.reading import tables
    from runtime.running import submission
    from runtime.scores import evidence, metrics, scale
    from runtime.scores import scorer as scoring
    from runtime.sources import mirrors
else:

    def __getattr__(name):
        """Each when it is first asked for, since some bring NumPy, which is slow to import."""
        if name not in MODULES:
            raise AttributeError(name)
        return packaged(f"runtime.{MODULES[name]}")


__all__ = [
    "evidence",
    "faults",
    "metrics",
    "mirrors",
    "packaged",
    "scale",
    "scoring",
    "subjects",
    "submission",
    "tables",
    "task_json",
]
