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


def near_miss(word: str, choices: Iterable[str]) -> str | None:
    """The choice that it would be but for letter case or one slip of the fingers, or two in a long word."""

    def slips(choice: str) -> int:
        edits = difflib.SequenceMatcher(None, word.lower(), choice).get_opcodes()
        count = sum(
            max(stop - start, end - begin) for kind, start, stop, begin, end in edits if kind != "equal"
        )
        return min(count, 1) if sorted(word.lower()) == sorted(choice) and count <= 2 else count

    return next(
        (choice for choice in sorted(choices, key=slips) if slips(choice) <= 1 + (len(choice) > 7)), None
    )


def progress(message: str) -> None:
    print(message, file=sys.stderr, flush=True)
