"""The import paths that tasks were written against, each as another name for today's module."""

import importlib
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType

_KEPT_THEIR_NAMES = {
    "sources": "connections downloads fetch parallel progress raw_files",
    "reading": "tables wfdb_headers wfdb_library",
    "preparing": "build noise",
    "running": "lifeline solution submission trial wire worker worker_main",
    "confinement": "closed_paths guards linux processes remedies",
    "scores": "evidence metrics scale",
    "local": "folds",
}
MOVED = {name: f"{room}.{name}" for room, names in _KEPT_THEIR_NAMES.items() for name in names.split()} | {
    "judge.outcome": "scores.outcome",
    "local_scorer": "local.scorer",
    "sandbox": "running.worker",
    "scoring": "scores.scorer",
    "wfdb_records": "reading.records",
}


class _Moved:
    """A finder and its loader. It is asked last, so a file of such a name would win."""

    def __init__(self, package: str) -> None:
        self._today = {f"{package}.{old}": f"{package}.{new}" for old, new in MOVED.items()}

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        return ModuleSpec(name, self) if name in self._today else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = importlib.import_module(self._today[module.__name__])


def keep_importable(package: str) -> None:
    sys.meta_path.append(_Moved(package))
