"""The training records, ready to use: `from dataset import load_train`."""

from kits.beats.record import Record, read_records
from runtime.settings import load_settings


def load_train() -> list[Record]:
    """What `fit` is given. The arrays here are read-only: copy one before you change it."""
    settings = load_settings()
    return list(read_records(settings.cohort().part("public"), settings.protocol))
