"""What a submission's answers must be. Whoever receives one checks it: the sender can skip any check."""

import json
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from runtime.running.wire import MAX_HEADER_BYTES, Arrays

MAX_LAYOUT_BYTES = MAX_HEADER_BYTES // 2  # leaves room for our own fields when a message is passed on


class Malformed(Exception):
    """`category` is fixed text. `detail` may hold names, shapes and numbers that the submission chose."""

    def __init__(self, category: str, detail: str) -> None:
        super().__init__(f"{category}: {detail}")
        self.category = category
        self.detail = detail


def _layout_bytes(arrays: Arrays) -> int:
    return len(json.dumps([[name, array.dtype.str, array.shape] for name, array in arrays.items()]))


def message_bytes(arrays: Arrays) -> int:
    """Names, types and shapes count too, since they could carry data."""
    return _layout_bytes(arrays) + sum(array.nbytes for array in arrays.values())


def check_rounds(rounds: object, protocol: dict[str, Any]) -> int:
    if type(rounds) is not int or not 1 <= rounds <= protocol["max_rounds"]:
        category = f"ROUNDS must be an integer from 1 to {protocol['max_rounds']}"
        raise Malformed(category, f"it is {rounds!r:.40}")
    return rounds


def check_arrays(arrays: Arrays, protocol: dict[str, Any]) -> None:
    size = sum(array.nbytes for array in arrays.values())
    if size > protocol["message_mib"] << 20:
        raise Malformed(f"a message is over {protocol['message_mib']} MiB", f"it takes {size} bytes")
    if _layout_bytes(arrays) > MAX_LAYOUT_BYTES:
        raise Malformed("a message has too many names", f"they may take {MAX_LAYOUT_BYTES} bytes")
    for name, array in arrays.items():
        if not np.isfinite(array).all():
            raise Malformed("a message holds NaN or infinity", f"in the array {name!r:.80}")


def odd_one_out(updates: Sequence[Arrays]) -> tuple[int, Malformed] | None:
    """The first update whose names or shapes are not those of most."""
    layouts = [frozenset((name, array.shape) for name, array in update.items()) for update in updates]
    usual = Counter(layouts).most_common(1)[0][0]
    for place, layout in enumerate(layouts):
        if layout != usual:
            detail = (
                f"it has {sorted(layout - usual)!r:.400} where another has {sorted(usual - layout)!r:.400}"
            )
            return place, Malformed("the hospitals' updates differ in names or shapes", detail)
    return None


def check_scores(arrays: Arrays, recordings: int, protocol: dict[str, Any]) -> NDArray[np.float64]:
    scores, shape = arrays.get("scores", np.empty(0)), (recordings, len(protocol["labels"]))
    if scores.shape != shape:
        raise Malformed("the predictions have the wrong shape", f"{scores.shape}, not {shape}")
    if not ((scores >= 0) & (scores <= 1)).all():
        raise Malformed("a prediction is NaN or outside 0 to 1", f"from {scores.min()} to {scores.max()}")
    return scores.astype(np.float64)
