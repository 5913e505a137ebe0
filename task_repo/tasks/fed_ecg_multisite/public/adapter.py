"""Runs beside the submission, as server, hospital or predictor: turns messages into calls."""

import numbers
from collections.abc import Mapping
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from public.sites import Site
from runtime.faults import BadAnswer
from runtime.running.wire import Arrays, Message

FUNCTIONS = ("start", "train", "aggregate", "predict")


def _mapped(handle: int) -> NDArray[Any]:
    """The `.npy` file behind an open descriptor. The worker has no right to open its path."""
    with open(handle, "rb") as stream:
        np.lib.format.read_magic(stream)
        shape, fortran, dtype = np.lib.format.read_array_header_1_0(stream)
        return np.asarray(np.memmap(stream, dtype, "r", stream.tell(), shape, "F" if fortran else "C"))


def _numbers(value: object, what: str) -> NDArray[Any]:
    try:
        array = np.asarray(value)
    except (TypeError, ValueError) as error:
        raise BadAnswer(f"{what} is no array: {error}") from error
    if array.dtype.kind not in "biuf":
        raise BadAnswer(f"{what} is a {type(value).__name__} of {array.dtype}; use bool, integers or floats")
    return array


def _arrays(answer: object, function: str) -> Arrays:
    if not isinstance(answer, Mapping) or not all(isinstance(name, str) for name in answer):
        raise BadAnswer(f"{function}() must return a dict from strings to arrays, not {answer!r:.80}")
    return {name: _numbers(value, f"{name!r:.80} from {function}()") for name, value in answer.items()}


class Adapter:
    def __init__(self, submission: ModuleType, protocol: dict[str, Any], files: dict[str, int]) -> None:
        for name in FUNCTIONS:
            if not callable(getattr(submission, name, None)):
                raise BadAnswer(f"model.py defines no function {name}()")
        if not hasattr(submission, "ROUNDS"):
            raise BadAnswer("model.py defines no ROUNDS")
        self._submission = submission
        self._files = files
        self._site: Site | None = None
        self._shared: Arrays = {}
        self._updates: list[Arrays] = []

    def rounds(self, message: Message) -> Message:
        rounds = self._submission.ROUNDS
        whole = isinstance(rounds, numbers.Integral) and not isinstance(rounds, bool)
        return Message("rounds", {"rounds": int(rounds) if whole else repr(rounds)[:40]})

    def start(self, message: Message) -> Message:
        return Message("shared", arrays=_arrays(self._submission.start(), "start"))

    def collect(self, message: Message) -> None:
        self._updates.append(message.arrays)

    def aggregate(self, message: Message) -> Message:
        updates, self._updates = self._updates, []
        shared = self._submission.aggregate(message.arrays, updates, message.fields["round"])
        return Message("shared", arrays=_arrays(shared, "aggregate"))

    def open_site(self, message: Message) -> None:
        signals, labels = (_mapped(self._files[name]) for name in ("signals", "labels"))
        self._site = Site(message.fields["name"], signals, labels.copy())

    def train(self, message: Message) -> Message:
        update = self._submission.train(self._site, message.arrays, message.fields["round"])
        return Message("update", arrays=_arrays(update, "train"))

    def keep_model(self, message: Message) -> None:
        self._shared = message.arrays

    def predict(self, message: Message) -> Message:
        signals = message.arrays["signals"]
        if self._site and hasattr(self._submission, "predict_local"):
            scores = self._submission.predict_local(self._site, self._shared, signals)
        else:
            scores = self._submission.predict(self._shared, signals)
        return Message("scores", arrays={"scores": _numbers(scores, "the prediction").astype(np.float64)})
