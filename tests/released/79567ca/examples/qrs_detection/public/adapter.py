from typing import Any

import numpy as np

from runtime.running.wire import Message


class Adapter:
    def __init__(self, submission: Any, protocol: dict[str, Any], files: dict[str, int]) -> None:
        self.submission = submission

    def fit(self, message: Message) -> None:
        arrays, names = message.arrays, message.fields["names"]
        train = [(arrays[f"{name}.signal"], arrays[f"{name}.beats"]) for name in names]
        self.model = self.submission.fit(train, message.fields["fs"])

    def predict(self, message: Message) -> Message:
        found = self.submission.predict(self.model, message.arrays["signal"], message.fields["fs"])
        return Message("found", arrays={"found": np.asarray(found, float)})
