"""End in good order when asked to, when the terminal closes, or when the command that started us is gone."""

import contextlib
import fcntl
import functools
import os
import signal
import threading

from runtime.confinement import linux

VARIABLE = "ECG_EDGEBENCH_LIFELINE"  # set if our standard input is a pipe that only that command holds open
_SIGNALS = (signal.SIGHUP, signal.SIGINT, signal.SIGTERM)


def _interrupt(ending: BaseException, *_: object) -> None:
    for number in _SIGNALS:  # they come in twos and threes, and the next must not cut the tidying short
        signal.signal(number, lambda *_: None)
    raise ending


def _await_end_of_input(main_thread: int) -> None:
    while os.read(0, 1 << 12):
        pass
    signal.pthread_kill(main_thread, signal.SIGTERM)


def hold(ending: BaseException) -> None:
    """From now on, each of these raises `ending` in the calling thread, the main one."""
    for number in _SIGNALS:
        if number == signal.SIGTERM or signal.getsignal(number) != signal.SIG_IGN:  # as `nohup` leaves it
            signal.signal(number, functools.partial(_interrupt, ending))
    if os.environ.pop(VARIABLE, None):
        threading.Thread(target=_await_end_of_input, args=[threading.get_ident()], daemon=True).start()


def follow_parent() -> None:
    """For a fork of a process that holds the lifeline: Linux asks it to end when that process has."""
    with contextlib.suppress(AttributeError, OSError):
        linux.prctl(linux.PR_SET_PDEATHSIG, signal.SIGTERM)


def tie(group: int) -> tuple[int, int]:
    """The ends of a pipe. Linux kills the process group when either is closed, as when we are killed."""
    ends = os.pipe()
    with contextlib.suppress(AttributeError, OSError):
        for end in ends:
            fcntl.fcntl(end, fcntl.F_SETSIG, signal.SIGKILL)
            fcntl.fcntl(end, fcntl.F_SETOWN, -group)
            fcntl.fcntl(end, fcntl.F_SETFL, os.O_ASYNC)
    return ends
