import numpy as np

from runtime.wire import Message
from runtime.worker import BadAnswer


class Adapter:
    def __init__(self, submission, protocol, files):
        if not hasattr(submission, "predict"):
            raise BadAnswer("model.py defines no predict()")
        self.submission = submission

    def predict(self, message: Message) -> Message:
        return Message("fast", arrays={"fast": np.asarray(self.submission.predict(message.arrays["rates"]), bool)})
