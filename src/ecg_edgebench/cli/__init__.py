"""The `ecg-edgebench` command: its exit codes, and errors without tracebacks."""

import atexit
import gc
import json
import os
import signal
import sys
import traceback

import click

from ecg_edgebench.cli import authoring, publishing, ranking, scoring
from ecg_edgebench.cli.options import HELP_SETTINGS, safe_text
from ecg_edgebench.errors import CannotDo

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


for _module in (authoring, scoring, ranking, publishing):
    for _command in _module.COMMANDS:
        cli.add_command(_command)


def _explain(error: BaseException) -> str:
    if isinstance(error, click.Abort | KeyboardInterrupt):
        return "Interrupted."
    if isinstance(error, CannotDo):
        return str(error)
    if isinstance(error, click.ClickException):
        return error.format_message()
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename or 'A file'}: {error.strerror}. Check the path, your rights and free space."
    return f"A fault of ours: {type(error).__name__}: {error}. Set {DEBUG_VARIABLE}=1 to see where."


def main(arguments: list[str] | None = None) -> None:
    arguments = sys.argv[1:] if arguments is None else arguments
    # Most of a short command is imports, which make no garbage, and BLAS's threads spin while they wait.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that workers and containers are stopped
    try:
        code = cli.main(arguments, prog_name="ecg-edgebench", standalone_mode=False)
    except (Exception, KeyboardInterrupt) as error:
        if os.environ.get(DEBUG_VARIABLE):
            traceback.print_exc()
        if isinstance(error, click.UsageError):
            error.show()
        else:
            click.echo(f"error: {safe_text(_explain(error))}", err=True)
        if "--json" in arguments:
            click.echo(json.dumps({"error": _explain(error)}))
        code = 2
    sys.exit(code or 0)
