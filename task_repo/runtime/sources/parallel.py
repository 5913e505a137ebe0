"""A few things at a time, for work that mostly waits for the network or runs outside Python's lock."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import TypeVar

Item = TypeVar("Item")
Value = TypeVar("Value")


def in_order(
    work: Callable[[Item], Value], items: Iterable[Item], threads: int, ahead: int = 0
) -> Iterator[Value]:
    """Like `map`. At most `threads + ahead` results are made before they are asked for."""
    pool, started = ThreadPoolExecutor(threads), deque[Future[Value]]()
    try:
        for item in items:
            started.append(pool.submit(work, item))
            if len(started) > threads + ahead:
                yield started.popleft().result()
        while started:
            yield started.popleft().result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
        # Long enough to tidy up, but a stalled download must not hold back an error or an interrupt.
        wait([future for future in started if not future.cancelled()], timeout=1)
