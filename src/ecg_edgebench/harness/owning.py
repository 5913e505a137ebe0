"""For SForge's back ends in our child processes: no container outlives the process that made it."""

import contextlib
import threading
from typing import Any

from ecg_edgebench.containers import janitor

_closing = threading.Event()
_held: dict[str, tuple[Any, contextlib.ExitStack]] = {}  # by name: its back end, and the janitor's watch


class Owning:
    """Knows its containers, and ends them without the grace period that their idle command ignores."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._names: dict[str, str] = {}

    def create_container(self: Any, image: str, name: str, **options: Any) -> Any:
        if _closing.is_set():
            raise RuntimeError("Stopped before it had begun.")
        _held[name] = self, (watch := contextlib.ExitStack())
        if self.backend_name == "docker":
            watch.enter_context(janitor.answering_for(name))
        handle = super().create_container(image, name, **options)  # type: ignore[misc]
        self._names[handle.name] = name
        return handle

    def cleanup_container(self, handle: Any, logger: Any = None) -> None:
        if handle is not None:
            _remove(self._names.pop(handle.name))

    def exec_run_with_timeout(self, *arguments: Any, **options: Any) -> Any:
        result = super().exec_run_with_timeout(*arguments, **options)  # type: ignore[misc]
        if _closing.is_set():  # SForge would grade what a judge had printed before we removed it
            raise RuntimeError("Stopped before it had finished.")
        return result


def _remove(name: str) -> None:
    if held := _held.get(name):
        with contextlib.suppress(OSError), held[1]:
            held[0].remove_container_by_name(name)
        _held.pop(name, None)


def remove_all() -> None:
    _closing.set()
    for name in list(_held):
        _remove(name)
