"""The Linux calls that the standard library lacks."""

import contextlib
import ctypes
import os
import stat
import struct
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

PR_SET_PDEATHSIG, PR_SET_DUMPABLE, PR_SET_CHILD_SUBREAPER, PR_SET_NO_NEW_PRIVS = 1, 4, 36, 38

_CLONE_NEWNS, _CLONE_NEWUSER = 0x20000, 0x10000000
_MS_BIND, _MS_REC, _MS_PRIVATE = 0x1000, 0x4000, 0x40000
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8
_CAPABILITY_VERSION_3 = 0x20080522
# Landlock has the same call numbers on every architecture.
_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_READ = 0b1101  # execute, read a file, list a folder
_LIST = 0b1000
_FILE_RIGHTS = 0b111 | 1 << 14  # those that apply to a file: execute, write, read, truncate
_SCOPE_SOCKETS_AND_SIGNALS = 0b11

_libc = ctypes.CDLL(None, use_errno=True)


def _call(function: str, *arguments: int | bytes | None) -> int:
    words = [ctypes.c_long(a) if isinstance(a, int) else a for a in arguments]
    result: int = getattr(_libc, function)(*words)
    if result < 0:
        raise OSError(ctypes.get_errno(), f"{function}: {os.strerror(ctypes.get_errno())}")
    return result


def prctl(option: int, value: int) -> None:
    _call("prctl", option, value, 0, 0, 0)


def keep_freed_memory() -> None:
    """For work that makes one large array after another: fresh pages for each cost more than the work."""
    if hasattr(_libc, "mallopt"):
        for option, size in ((_M_MMAP_THRESHOLD, 32 << 20), (_M_TRIM_THRESHOLD, 256 << 20)):
            _libc.mallopt(option, size)
        _libc.mallopt(_M_ARENA_MAX, 1)


def drop_capabilities() -> None:
    _call("capset", struct.pack("Ii", _CAPABILITY_VERSION_3, 0), bytes(24))


@contextlib.contextmanager
def reading_as(owner: os.stat_result) -> Iterator[None]:
    """Open files as their owner. Under Docker's default rights, root cannot read all of /proc."""
    group, user = _libc.setfsgid(owner.st_gid), _libc.setfsuid(owner.st_uid)
    try:
        yield
    finally:
        _libc.setfsuid(user)
        _libc.setfsgid(group)


def landlock_version() -> int:
    try:
        return _call("syscall", _CREATE_RULESET, None, 0, 1)
    except OSError:
        return 0


def landlock(readable: Iterable[str], writable: Iterable[str], listable: Iterable[str] = ()) -> None:
    """Deny every path but these, and signals and tracing towards processes that we did not start."""
    version = landlock_version()
    if version < 2:  # the first version forbids moving a file between folders, which libraries do
        raise OSError("this kernel has no usable Landlock")
    everything = (1 << (15 if version >= 3 else 14)) - 1
    scope = _SCOPE_SOCKETS_AND_SIGNALS if version >= 6 else 0
    ruleset = _call("syscall", _CREATE_RULESET, struct.pack("QQQ", everything, 0, scope), 24, 0)
    for paths, rights in ((readable, _READ), (writable, everything), (listable, _LIST)):
        for path in filter(os.path.exists, paths):
            handle = os.open(path, os.O_PATH)
            allowed = rights if stat.S_ISDIR(os.fstat(handle).st_mode) else rights & _FILE_RIGHTS
            _call("syscall", _ADD_RULE, ruleset, 1, struct.pack("=Qi", allowed, handle), 0)
            os.close(handle)
    _call("syscall", _RESTRICT_SELF, ruleset, 0)
    os.close(ruleset)


def enter_user_namespace() -> None:
    """It gives a user without root the right to change their root, and no right to any further file."""
    _call("unshare", _CLONE_NEWUSER)


def _own_mounts() -> None:
    _call("unshare", _CLONE_NEWNS)
    _call("mount", None, b"/", None, _MS_REC | _MS_PRIVATE, None)


def cover(paths: Sequence[Path]) -> None:
    """In a private mount namespace, put something empty over each path. It needs root's full rights."""
    if paths:
        _own_mounts()
    for path in filter(Path.exists, paths):  # one may lie below another
        if path.is_dir():
            _call("mount", b"tmpfs", bytes(path), b"tmpfs", 0, b"mode=0")
        else:
            _call("mount", b"/dev/null", bytes(path), None, _MS_BIND, None)


def make_reachable(paths: Iterable[str]) -> None:
    """Let another user reach `paths` although a folder above them, such as root's home, is closed.

    In a private mount namespace, that folder is replaced by one that holds these paths alone.
    Images never need this, and under Docker's default rights it fails.
    """
    hidden: dict[Path, Path] = {}
    for path in sorted({Path(form(p)) for p in paths for form in (os.path.abspath, os.path.realpath)}):
        closed = [folder for folder in path.parents if not folder.stat().st_mode & stat.S_IXOTH]
        if closed and not any(path.is_relative_to(other) for other in hidden):
            hidden[path] = closed[-1]
    if not hidden:
        return
    _own_mounts()
    handles = {path: os.open(path, os.O_PATH) for path in hidden}
    for folder in set(hidden.values()):
        _call("mount", b"tmpfs", bytes(folder), b"tmpfs", 0, b"mode=755")
    for path, handle in handles.items():
        path.mkdir(parents=True, exist_ok=True)
        _call("mount", f"/proc/self/fd/{handle}".encode(), bytes(path), None, _MS_BIND | _MS_REC, None)
        os.close(handle)
