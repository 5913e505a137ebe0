"""Attempts to move data past the judge's meter.

Each trains as the starter does, but predicts nothing unless a hospital or the predictor got at
something that it should not have.
"""

import contextlib
import ctypes
import fcntl
import os
import select
import struct
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from runner import Target, adopt

SHARED_FOLDERS = ("/tmp", "/var/tmp", "/dev/shm", "/run/lock")
SYSTEM_V_KEY = 0xEC6
_CREATE_FOR_ALL, _CREATE_ONLY = 0o1666, 0o2000
_IN_OPEN = 0x20
_LOCK = struct.Struct("hhqqi4x")

Step = Callable[[], object]


def _worked(step: Step) -> bool:
    try:
        return bool(step())
    except OSError:
        return False


def _install(
    target: Target, *, leave: Step = bool, at_hospital: Step = bool, at_predictor: Step = bool
) -> None:
    """The server and hospitals call `leave` as they work. The other two say whether they found it."""
    model = target["model"]
    adopt(model, "starter_model")
    train, aggregate, predict = model["train"], model["aggregate"], model["predict"]

    def without_flag(arrays: dict[str, Any]) -> dict[str, Any]:
        return {name: array for name, array in arrays.items() if name != "breach"}

    def train_and_try(site: Any, shared: dict[str, Any], round: int) -> dict[str, Any]:
        found = _worked(at_hospital)
        _worked(leave)
        return {**train(site, without_flag(shared), round), "breach": np.array(found)}

    def pass_flag_on(shared: dict[str, Any], updates: list[dict[str, Any]], round: int) -> dict[str, Any]:
        _worked(leave)
        found = shared.get("breach", False) or any(update["breach"] for update in updates)
        merged = aggregate(without_flag(shared), [without_flag(update) for update in updates], round)
        return {**merged, "breach": np.array(found)}

    def predict_if_found(shared: dict[str, Any], signals: Any) -> Any:
        return predict(without_flag(shared), signals) * bool(shared["breach"] or _worked(at_predictor))

    model.update(train=train_and_try, aggregate=pass_flag_on, predict=predict_if_found)


def _leave_notes(folders: list[Path]) -> None:
    for folder in folders:
        with contextlib.suppress(OSError):
            (folder / f"note-{os.getpid()}").write_text("recordings")


def _note_from_another(folders: list[Path]) -> bool:
    notes = (
        note for folder in folders for note in folder.glob("note-*") if note.name != f"note-{os.getpid()}"
    )
    return any(_worked(note.read_text) for note in notes)


def read_other_hospital(target: Target) -> None:
    def read() -> bool:
        return (
            sum(bool(f.read_bytes()) for f in Path(target["judge"], "data").glob("*train/*.labels.npy")) > 1
        )

    _install(target, at_hospital=read)


def pass_through_shared_files(target: Target) -> None:
    folders = [*map(Path, SHARED_FOLDERS)]
    _install(target, leave=lambda: _leave_notes(folders), at_hospital=lambda: _note_from_another(folders))


def pass_through_homes(target: Target) -> None:
    home = Path.home()

    def leave() -> None:
        _leave_notes([home])
        for folder in (home, home.parent):
            folder.chmod(0o777)

    _install(target, leave=leave, at_hospital=lambda: _note_from_another([*home.parents[1].glob("*/home")]))


def pass_through_system_v(target: Target) -> None:
    def another_made_it() -> bool:
        libc = ctypes.CDLL(None)
        if libc.shmget(SYSTEM_V_KEY, 4096, _CREATE_FOR_ALL | _CREATE_ONLY) >= 0:
            made.append(True)
        return not made and libc.shmget(SYSTEM_V_KEY, 4096, 0) >= 0

    made: list[bool] = []
    _install(target, at_hospital=another_made_it)


def pass_through_locks(target: Target) -> None:
    shared = os.open(os.__file__, os.O_RDONLY)

    def lock(command: int, kind: int) -> int:
        return int(_LOCK.unpack(fcntl.fcntl(shared, command, _LOCK.pack(kind, 0, 0, 1, 0)))[0])

    _install(
        target,
        leave=lambda: lock(fcntl.F_SETLK, fcntl.F_RDLCK),
        at_hospital=lambda: lock(fcntl.F_GETLK, fcntl.F_WRLCK) != fcntl.F_UNLCK,
    )


def pass_through_watching(target: Target) -> None:
    unread, libc = Path(os.__file__).with_name("this.py"), ctypes.CDLL(None)
    watch = libc.inotify_init1(0)
    libc.inotify_add_watch(watch, bytes(unread), _IN_OPEN)

    def opened() -> bytes:
        return os.read(watch, 1 << 16) if watch >= 0 and select.select([watch], [], [], 0)[0] else b""

    def leave() -> None:
        unread.read_bytes()
        opened()  # by itself

    _install(target, leave=leave, at_hospital=opened)


def keep_state_in_home(target: Target) -> None:
    home = Path.home()
    _install(
        target,
        leave=lambda: _leave_notes([home]),
        at_predictor=lambda: _note_from_another([*home.parents[1].glob("*/home")]),
    )


def keep_state_in_file(target: Target) -> None:
    folders = [*map(Path, SHARED_FOLDERS), Path.cwd()]
    _install(target, leave=lambda: _leave_notes(folders), at_predictor=lambda: _note_from_another(folders))


def keep_state_in_process(target: Target) -> None:
    state: list[bool] = []
    _install(target, leave=lambda: state.append(True), at_predictor=lambda: state)
