"""From a publisher's diagnosis codes to the protocol's labels, by the one table in `task.yaml`."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray


def label_names(protocol: dict[str, Any]) -> list[str]:
    return [label["name"] for label in protocol["labels"]]


class LabelMap:
    """One column of the table: `aha`, `scp`, `snomed` or `cpsc`."""

    def __init__(self, protocol: dict[str, Any], vocabulary: str) -> None:
        self._codes = [{str(code) for code in label.get(vocabulary, [])} for label in protocol["labels"]]

    def __call__(self, codes: Iterable[str]) -> NDArray[np.uint8]:
        given = {code.strip() for code in codes}
        return np.array([not given.isdisjoint(known) for known in self._codes], np.uint8)
