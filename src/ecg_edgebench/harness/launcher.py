"""Run as a module: SForge's own command line, with our back ends, as a process that leaves nothing behind.

A byte on its input asks it to finish what was submitted, and end. When its input closes it stops as after
Ctrl-C, so it ends with the command that started it.
"""

import os
import signal
import threading
import time
import traceback
from typing import Any, NoReturn

from sforge import cli
from sforge.harness.backend import factory

from ecg_edgebench.harness import agent_side, judge_side, owning

PATIENCE_SECONDS = 45  # for SForge to save a run that is stopped


def _backend(name: str, **_: Any) -> Any:
    if setup := os.environ.get(agent_side.SETUP_VARIABLE):
        return agent_side.backend(name, agent_side.Setup.model_validate_json(setup))
    return judge_side.backend(name)


def _leave(status: int) -> NoReturn:
    owning.remove_all()
    os._exit(status)  # SForge's threads may still wait for those containers


def _finish() -> None:
    judge_side.wait_until_all_are_graded()
    os.kill(os.getpid(), signal.SIGINT)


def _follow_input() -> None:
    while os.read(0, 1):
        threading.Thread(target=_finish, daemon=True).start()
    os.kill(os.getpid(), signal.SIGINT)
    time.sleep(PATIENCE_SECONDS)
    _leave(1)


def _main() -> None:
    factory.create_backend = _backend  # type: ignore[assignment]
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job inherits it ignored
    threading.Thread(target=_follow_input, daemon=True).start()
    try:
        cli.main()  # type: ignore[no-untyped-call]
    except BaseException:
        traceback.print_exc()
        _leave(1)
    _leave(0)


if __name__ == "__main__":
    _main()
