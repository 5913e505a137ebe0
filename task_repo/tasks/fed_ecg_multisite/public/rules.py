"""Which recordings are kept, and how a kept one becomes 12 leads by 5,000 samples in millivolts."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

MAX_AGE = 120


class Excluded(Exception):
    """A recording breaks a rule. `reason` is the ledger's key for that rule."""

    def __init__(self, reason: str, detail: str) -> None:
        super().__init__(detail)
        self.reason = reason


@dataclass(frozen=True)
class Facts:
    subject: str
    labels: NDArray[np.uint8]
    age: str
    sex: str | None = None  # None at a site where the protocol does not ask for it


@dataclass(frozen=True)
class Stored:
    """A signal as its file holds it."""

    samples: NDArray[Any]  # (leads, samples)
    millivolts: NDArray[np.float64]  # the same, with NaN where a sample is missing
    leads: list[str]
    fs: float
    intact: bool = True  # false when the samples contradict the header's checksums
    repairs: tuple[str, ...] = ()  # the reader's notes


@dataclass(frozen=True)
class Admitted:
    signal: NDArray[np.float16]
    changes: list[str]  # any of `reordered`, `cut` and `padded`, and the reader's notes


def check_facts(facts: Facts) -> None:
    if not facts.labels.any():
        raise Excluded("no_label", "none of its codes maps to a label")
    try:
        known = 0 < float(facts.age) < MAX_AGE
    except ValueError:
        known = False
    if not known:
        raise Excluded("unknown_age", f"its age {facts.age!r} is not between 0 and {MAX_AGE}")
    if facts.sex not in (None, "Male", "Female"):
        raise Excluded("unknown_sex", f"its sex {facts.sex!r} is neither Male nor Female")


def lead_order(stored: Stored, protocol: dict[str, Any]) -> list[int]:
    """The rows of `stored` that hold the protocol's leads."""
    found, wanted = ([lead.upper() for lead in leads] for leads in (stored.leads, protocol["leads"]))
    if sorted(found) != sorted(wanted):
        raise Excluded("wrong_leads", f"its leads are {' '.join(stored.leads)}, not the standard twelve")
    return [found.index(lead) for lead in wanted]


def admit(stored: Stored, protocol: dict[str, Any]) -> Admitted:
    order = lead_order(stored, protocol)
    if not stored.intact:
        raise Excluded("unreadable", "its samples do not match its header's checksums")
    if stored.fs != protocol["fs"]:
        raise Excluded("wrong_rate", f"it is sampled at {stored.fs:g} Hz, not {protocol['fs']}")
    if not (np.abs(stored.millivolts) <= np.finfo(np.float16).max).all():
        raise Excluded("nan", "it has missing or infinite samples")
    if not stored.millivolts.any():
        raise Excluded("no_signal", "it is empty, or zero throughout")
    signal = stored.millivolts[order, : protocol["samples"]].astype(np.float16)
    lacking = protocol["samples"] - stored.millivolts.shape[1]
    if lacking > 0:
        signal = np.pad(signal, ((0, 0), (lacking - lacking // 2, lacking // 2)), mode="edge")
    changes = {"reordered": order != sorted(order), "cut": lacking < 0, "padded": lacking > 0}
    return Admitted(signal, [*(change for change, made in changes.items() if made), *stored.repairs])
