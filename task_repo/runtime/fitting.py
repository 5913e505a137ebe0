"""Fit once, then predict example by example: both ends of that talk, for any kind of example."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from types import ModuleType
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from runtime.faults import BadAnswer
from runtime.running.wire import Message

if TYPE_CHECKING:  # a worker needs none of the evaluator's end
    from runtime.running.trial import Trial

Example = TypeVar("Example")


class FitPredictAdapter(ABC, Generic[Example]):
    """The worker's end: turns messages into calls of the submission's `fit` and `predict`."""

    def __init__(self, submission: ModuleType, protocol: dict[str, Any], files: dict[str, int]) -> None:
        for name in ("fit", "predict"):
            if not callable(getattr(submission, name, None)):
                raise BadAnswer(f"model.py defines no function {name}()")
        self._submission = submission
        self._train: list[Example] = []
        self._model: Any = None

    @abstractmethod
    def _example(self, message: Message) -> Example: ...

    @abstractmethod
    def _reply(self, answer: Any, message: Message) -> Message:
        """Raises `BadAnswer` if this is no answer to the example in that message."""

    def add(self, message: Message) -> None:
        self._train.append(self._example(message))

    def fit(self, message: Message) -> None:
        train, self._train = self._train, []
        self._model = self._submission.fit(train)

    def predict(self, message: Message) -> Message:
        return self._reply(self._submission.predict(self._model, self._example(message)), message)


class Fitted(ABC, Generic[Example]):
    """The evaluator's end: a submission that a confined worker has trained on public examples."""

    noun: str  # for an example, in messages

    def __init__(self, trial: "Trial", train: Iterable[Example]) -> None:
        self._worker = trial.start()
        self._worker.stage = "in fit"
        first = None
        for example in train:
            first = first or example
            self._worker.call(self._message("add", example), public=True)
        self._worker.call(Message("fit"), public=True)
        if first:  # the last chance for a whole traceback from predict()
            self._worker.stage = f"in a rehearsal of predict on a training {self.noun}"
            self._rehearse(first)
        self._worker.stage = "in predict"

    @abstractmethod
    def _message(self, kind: str, example: Example) -> Message: ...

    @abstractmethod
    def _rehearse(self, example: Example) -> None:
        """Predict it in public, without its labels."""
