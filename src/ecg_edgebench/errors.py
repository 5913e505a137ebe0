"""The one error that reaches users, and progress messages."""

import difflib
import sys
from collections.abc import Iterable


class CannotDo(Exception):
    """The job could not be done (exit 2). The message names the cause and the fix."""


def suggestion(word: str, choices: Iterable[str]) -> str:
    known = sorted(choices)
    close = difflib.get_close_matches(word.lower(), known, 1)
    return f"Did you mean {close[0]!r}?" if close else f"Use one of: {', '.join(known) or '(none)'}."


def progress(message: str) -> None:
    print(message, file=sys.stderr, flush=True)
