"""The `ecg-edgebench` command: its exit codes, and errors without tracebacks."""

import atexit
import contextlib
import errno
import gc
import json
import os
import re
import signal
import sys
import traceback
from pathlib import Path

import click

from ecg_edgebench.cli import authoring, exporting, housekeeping, ranking, reporting, scoring, studies
from ecg_edgebench.cli.options import HELP_SETTINGS, safe_text
from ecg_edgebench.errors import CannotDo
from ecg_edgebench.paths import CACHE_VARIABLE, cache_folder

DEBUG_VARIABLE = "ECG_EDGEBENCH_DEBUG"


@click.group(context_settings=HELP_SETTINGS)
@click.version_option(package_name="ecg-edgebench")
def cli() -> None:
    """Build, check and score ECG tasks for coding agents. Not for clinical use.

    \b
    Examples:
      ecg-edgebench judge mitbih starter --cohort smoke
      ecg-edgebench new my_task

    \b
    Exit 0: fine. 1: a finding. 2: could not do the job.
    Shell completion (also zsh_source and fish_source):
      eval "$(_ECG_EDGEBENCH_COMPLETE=bash_source ecg-edgebench)"
    """


for _module in (authoring, scoring, studies, ranking, reporting, exporting, housekeeping):
    for _command in _module.COMMANDS:
        cli.add_command(_command)


def _full_disk(error: OSError) -> str:
    if not error.filename:
        return "The disk that takes this command's output is full. Make room on it."
    place = Path(error.filename).absolute()
    elsewhere = "use a folder on another disk"
    if place.is_relative_to(cache_folder()):
        elsewhere = f"set {CACHE_VARIABLE} to a folder on another disk"
    elif any(re.fullmatch(r"ecg-edgebench-\w{8}", name) for name in place.parts):  # a temporary folder
        elsewhere = "set TMPDIR to a folder on another disk"
    return f"The disk that holds {place} is full. Make room on it, or {elsewhere}."


def _explain(error: BaseException) -> str:
    if isinstance(error, click.Abort | KeyboardInterrupt):
        return "Interrupted."
    if isinstance(error, CannotDo):
        return str(error)
    if isinstance(error, click.ClickException):
        return error.format_message()
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        return _full_disk(error)
    if isinstance(error, FileNotFoundError) and "No usable temporary directory" in str(error):
        return (
            f"{error.strerror}: their disks are full or closed. Make room, or set TMPDIR to another folder."
        )
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename or 'A file'}: {error.strerror}. Check the path, your rights and free space."
    return f"A fault of ours: {type(error).__name__}: {error}. Set {DEBUG_VARIABLE}=1 to see where."


def _report(error: BaseException, *, as_json: bool) -> None:
    if os.environ.get(DEBUG_VARIABLE):
        traceback.print_exc()
    if isinstance(error, click.UsageError):
        error.show()
    else:
        click.echo(f"error: {safe_text(_explain(error))}", err=True)
    if as_json:
        click.echo(json.dumps({"error": _explain(error)}))


def main(arguments: list[str] | None = None) -> None:
    arguments = sys.argv[1:] if arguments is None else arguments
    # Most of a short command is imports, which make no garbage, and BLAS's threads spin while they wait.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that workers and containers are stopped
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as `nohup` leaves it
        signal.signal(signal.SIGHUP, signal.default_int_handler)
    try:
        code = cli.main(arguments, prog_name="ecg-edgebench", standalone_mode=False)
    except (Exception, KeyboardInterrupt) as error:
        with contextlib.suppress(OSError):  # the terminal has closed, or our output's disk is full
            _report(error, as_json="--json" in arguments)
        code = 2
    sys.exit(code or 0)
