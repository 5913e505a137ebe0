"""The training recordings, ready to use: `from dataset import load_train, load_subjects`."""

from kits.recordings.keys import Protocol
from kits.recordings.recording import Recordings
from runtime.settings import load_settings


def load_train() -> Recordings:
    """What `fit` is given, to index or loop over. The signals are read-only: copy one to change it."""
    settings = load_settings()
    return Recordings(settings.cohort().part("public"), Protocol.of(settings.protocol).fs)


def load_subjects() -> list[str]:
    """The patient of each recording. Keep a patient on one side of any split."""
    return list(load_settings().cohort().part("public").info["subjects"])
