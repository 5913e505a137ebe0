"""Progress lines on standard error."""

import sys
import threading
import time

SECONDS_BETWEEN_LINES = 2


def say(text: str) -> None:
    sys.stderr.write(f"{text}\n")  # one write, so that threads do not mix their lines
    sys.stderr.flush()


def megabytes(count: int) -> str:
    return f"{count / 1e6:,.1f} MB"


class Pace:
    """Says now and then how far some work has come, and how long the rest will take."""

    def __init__(self, label: str) -> None:
        self._label = label
        self._started = self._shown = time.monotonic()

    def show(self, state: str, done: int, left: int | None) -> None:
        """`done` counts only what was done since this began."""
        now = time.monotonic()
        if now - self._shown < SECONDS_BETWEEN_LINES:
            return
        self._shown = now
        if done > 0 and left is not None:
            seconds = (now - self._started) * max(left, 0) / done
            state += (
                f", about {seconds:.0f} s left" if seconds < 100 else f", about {seconds / 60:.0f} min left"
            )
        say(f"  {self._label}: {state}")


class Meter:
    """The bytes of one download or of several at once."""

    def __init__(self, label: str, total: int | None = None) -> None:
        self._pace, self._total = Pace(label), total
        self._sizes: dict[str, int] = {}
        self._held = self._received = 0
        self._lock = threading.Lock()

    def update(self, file: str, size: int, received: int = 0, whole: int | None = None) -> None:
        """`file` now has `size` of `whole` bytes, of which `received` have just come."""
        with self._lock:
            self._held += size - self._sizes.get(file, 0)
            self._received += received
            self._sizes[file] = size
            total = self._total or whole
            state = megabytes(self._held) + (f" of {megabytes(total)}" if total else "")
            self._pace.show(state, self._received, total - self._held if total else None)
