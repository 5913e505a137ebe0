from typing import Any

import numpy as np

from runtime.running.wire import Message


class Adapter:
    def __init__(self, submission: Any, protocol: dict[str, Any], files: dict[str, int]) -> None:
        self.submission, self.fs = submission, protocol["fs"]

    def fit(self, message: Message) -> None:
        arrays = list(message.arrays.values())  # each record's signal, and then its labels
        self.model = self.submission.fit(list(zip(arrays[::2], arrays[1::2], strict=True)), self.fs)

    def step(self, message: Message) -> Message:
        if message.fields["number"] == 0:
            self.monitor = self.submission.Monitor(self.model, self.fs)
        return Message("alarm", {}, {"answer": np.asarray(self.monitor.step(message.arrays["block"]), float)})
