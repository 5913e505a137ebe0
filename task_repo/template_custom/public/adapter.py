"""Runs in the worker, beside the submission. A message of kind `k` calls the method `k`."""

from typing import Any

import numpy as np

from runtime.running.wire import Message


class Adapter:
    def __init__(self, submission: Any, protocol: dict[str, Any], files: dict[str, int]) -> None:
        self.submission = submission
        self.fs = protocol["fs"]

    def fit(self, message: Message) -> None:
        arrays = message.arrays
        train = [(arrays[f"{name}.signal"], arrays[f"{name}.labels"]) for name in message.fields["names"]]
        self.model = self.submission.fit(train, self.fs)

    def begin(self, message: Message) -> None:
        self.monitor = self.submission.Monitor(self.model, self.fs)

    def step(self, message: Message) -> Message:
        alarm = self.monitor.step(message.arrays["block"])
        return Message("alarm", arrays={"answer": np.asarray(alarm, float)})
