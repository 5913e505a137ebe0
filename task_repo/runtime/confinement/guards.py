"""The confinement that a worker puts on itself, before it has threads or has seen a submission."""

import contextlib
import errno
import fcntl
import os
import resource
import signal
import socket
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from runtime.confinement import linux, own_files, processes
from runtime.confinement.closed_paths import SYSTEM, around, installed_packages, interpreter_paths
from runtime.confinement.remedies import remedy

MAX_FILE_BYTES = 1 << 30

_DEVICES = ("/dev/null", "/dev/zero", "/dev/random", "/dev/urandom")
_OWN_PROC = ("/proc/self", "/proc/cpuinfo", "/proc/meminfo", "/proc/stat", "/proc/sys")
_NETWORK_CALLS = ("socket", "bind", "connect", "io_uring_setup")
_ESCAPE_CALLS = ("setsid", "setpgid", "unshare", "setns")
_SPYING_CALLS = ("ptrace", "process_vm_readv", "process_vm_writev", "pidfd_getfd", "perf_event_open", "bpf")
_SHARING_CALLS = ("shmget", "shmat", "msgget", "semget", "mq_open", "add_key", "keyctl", "request_key")
# Landlock does not cover these. The numbers, which older libseccomps cannot name, are the same on every
# architecture: fchmodat2, setxattrat, removexattrat and file_setattr.
_ATTRIBUTE_CALLS = (
    *("chmod", "fchmod", "fchmodat", "chown", "fchown", "lchown", "fchownat"),
    *("utime", "utimes", "futimesat", 452, 463, 466, 469),
    *("setxattr", "lsetxattr", "fsetxattr", "removexattr", "lremovexattr", "fremovexattr"),
)
# What two workers could tell each other through a file that both may read: by watching it, or by asking
# which of its pages are cached. 451 is cachestat.
_WATCHING_CALLS = ("inotify_init", "inotify_init1", "fanotify_init", "mincore", 451)
_F_OFD_SETLK, _F_OFD_SETLKW, _F_SETLEASE, _F_NOTIFY, _F_SET_RW_HINT = 37, 38, 1024, 1026, 1036
_MADV_PAGEOUT = 21
_INT = 0xFFFFFFFF  # the kernel ignores the upper half of such an argument


@dataclass(frozen=True)
class Cell:
    """Where a worker lives."""

    trial: str  # the folder above all the others
    readable: list[str]
    home: str
    uid: int
    alone: bool  # no other worker runs that it must be kept from
    closed: Sequence[str] = ()  # task repos and data, which it may not read wherever they lie
    root: str = ""  # a file system of its own, if it has one, in which all of its paths are the same


def confine(cell: Cell, because: dict[str, str] | None = None) -> dict[str, bool]:
    """Apply each guard that this machine allows, and say which took hold. `because` is told of the others."""
    because = {} if because is None else because
    guards: dict[str, Callable[[Cell], None]] = {
        "task_repos": _cover_closed_paths,
        "limits": _limit_resources,
        **({"own_files": _change_root} if cell.root else {}),
        "user": _become_own_user,
        "no_new_privileges": _forbid_new_privileges,
        "landlock": _restrict_paths,
        "seccomp": _filter_calls,
    }
    applied = dict.fromkeys(guards, False)
    os.umask(0o022)
    if sys.platform != "linux":
        return applied
    with contextlib.suppress(ImportError, RuntimeError, OSError):
        import pyseccomp  # noqa: F401  (it runs ldconfig to find its library, so load it while we may)
    for name, guard in guards.items():
        try:
            guard(cell)
            applied[name] = True
        except (OSError, ImportError, RuntimeError, ValueError) as error:
            because[name] = remedy(name, error)
    applied["task_repos"] |= applied["landlock"]  # which closes them too, and needs no root
    with contextlib.suppress(OSError):
        linux.prctl(linux.PR_SET_PDEATHSIG, signal.SIGKILL)  # last, since a change of user clears it
    return applied


def _closed_paths(cell: Cell) -> list[Path]:
    needed = [*SYSTEM, *interpreter_paths(), cell.trial, "/proc", "/dev"]
    return around([*cell.closed, *installed_packages()], needed)


def _cover_closed_paths(cell: Cell) -> None:
    linux.cover(_closed_paths(cell))


def _change_root(cell: Cell) -> None:
    own_files.read_through(own_files.mapped_files())
    try:
        os.chroot(cell.root)
    except PermissionError:
        linux.enter_user_namespace()
        os.chroot(cell.root)
    os.chdir("/")


def _become_own_user(cell: Cell) -> None:
    if os.geteuid() != 0:
        raise PermissionError("only root can change user")
    linux.make_reachable([*interpreter_paths(), cell.trial])
    home = Path(cell.home)
    os.setgroups([])
    # The folder above the home stays root's, so the worker cannot open its home to others.
    os.chown(home.parent, 0, cell.uid)
    home.parent.chmod(0o710)
    for path in (home, *home.rglob("*")):
        os.chown(path, cell.uid, cell.uid)
    # It counts all of a user's threads, and libraries start some for each core.
    _set_limit(resource.RLIMIT_NPROC, 512 + 16 * (os.cpu_count() or 1))
    os.setgid(cell.uid)
    os.setuid(cell.uid)
    linux.prctl(linux.PR_SET_DUMPABLE, 1)  # libraries read /proc/self


def _set_limit(kind: int, value: int) -> None:
    ceiling = resource.getrlimit(kind)[1]
    allowed = value if ceiling == resource.RLIM_INFINITY else min(value, ceiling)
    resource.setrlimit(kind, (allowed, allowed))


def _limit_resources(cell: Cell) -> None:
    """Backstops. The evaluator watches time, memory and processes itself."""
    _set_limit(resource.RLIMIT_CORE, 0)
    _set_limit(resource.RLIMIT_FSIZE, MAX_FILE_BYTES)
    with contextlib.suppress(OSError):  # out of memory, the kernel should end us and not the evaluator
        Path("/proc/self/oom_score_adj").write_text("1000")
    if not processes.can_be_watched():
        raise OSError("/proc shows no memory of a process, so the limits on memory and processes cannot fire")


def _forbid_new_privileges(cell: Cell) -> None:
    linux.drop_capabilities()
    linux.prctl(linux.PR_SET_NO_NEW_PRIVS, 1)


def _restrict_paths(cell: Cell) -> None:
    # Process pools need /dev/shm and /proc, but both would carry data from one worker to another.
    shared = [*SYSTEM, *interpreter_paths()]
    readable = [*map(str, around(shared, _closed_paths(cell))), *cell.readable]
    readable += ["/proc"] if cell.alone else _OWN_PROC
    writable = [cell.home, *_DEVICES, *(["/dev/shm"] if cell.alone else [])]
    linux.landlock(readable, writable, listable=shared)  # Python lists a folder to import from it


def _freeze_attributes(rules: Any) -> None:
    """No file's mode, owner or times change. The calls seem to work, since copying a file makes them."""
    import pyseccomp
    from pyseccomp import EQ, NE, Arg

    ignore = pyseccomp.ERRNO(0)
    for call in _ATTRIBUTE_CALLS:
        rules.add_rule(ignore, call)
    rules.add_rule(ignore, "utimensat", Arg(2, NE, 0))
    rules.add_rule(ignore, "utimensat", Arg(2, EQ, 0), Arg(1, EQ, 0))
    # `Path.touch` creates its file only if setting a path's time to now has failed.
    rules.add_rule(pyseccomp.ERRNO(errno.EPERM), "utimensat", Arg(2, EQ, 0), Arg(1, NE, 0))


def _mute_shared_files(rules: Any) -> None:
    """Locking a file, and dropping its pages, seem to work, since libraries do both. Nothing happens."""
    import pyseccomp
    from pyseccomp import MASKED_EQ, Arg

    ignore, deny = pyseccomp.ERRNO(0), pyseccomp.ERRNO(errno.EPERM)
    for call in ("flock", "fadvise64"):
        rules.add_rule(ignore, call)
    rules.add_rule(ignore, "madvise", Arg(2, MASKED_EQ, _INT, _MADV_PAGEOUT))
    for command in (fcntl.F_SETLK, fcntl.F_SETLKW, _F_OFD_SETLK, _F_OFD_SETLKW):
        rules.add_rule(ignore, "fcntl", Arg(1, MASKED_EQ, _INT, command))
    for command in (_F_SETLEASE, _F_NOTIFY, _F_SET_RW_HINT):
        rules.add_rule(deny, "fcntl", Arg(1, MASKED_EQ, _INT, command))
    for watching in (*_WATCHING_CALLS, "process_madvise"):
        rules.add_rule(deny, watching)


def _filter_calls(cell: Cell) -> None:
    import pyseccomp

    deny = pyseccomp.ERRNO(errno.EPERM)
    rules = pyseccomp.SyscallFilter(pyseccomp.ALLOW)
    for call in (*_NETWORK_CALLS, *_ESCAPE_CALLS, *_SPYING_CALLS, *_SHARING_CALLS):
        rules.add_rule(deny, call)
    if os.getuid() != cell.uid:  # it owns the user's files
        _freeze_attributes(rules)
    if not cell.alone:
        _mute_shared_files(rules)
    # A pair of stream sockets is a pipe. A datagram one could be aimed at any local address.
    for kind in (socket.SOCK_DGRAM, socket.SOCK_RAW):
        rules.add_rule(deny, "socketpair", pyseccomp.Arg(1, pyseccomp.MASKED_EQ, 0xF, int(kind)))
    rules.load()
