from typing import Any

import numpy as np

from runtime.running.wire import Message


class Adapter:
    def __init__(self, submission: Any, protocol: dict[str, Any], files: dict[str, int]) -> None:
        self.submission = submission

    def fit(self, message: Message) -> None:
        self.model = self.submission.fit(list(message.arrays.values()))

    def predict(self, message: Message) -> Message:
        clean = self.submission.predict(self.model, message.arrays["noisy"])
        return Message("clean", arrays={"answer": np.asarray(clean, float)})
