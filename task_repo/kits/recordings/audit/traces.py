"""A part's recordings, for the check that none lies on both sides of a split."""

from kits.recordings.recording import Recordings
from runtime.audit.rhythms import Trace
from runtime.parts import Part


def traces(part: Part) -> list[Trace]:
    if "places" not in part.arrays:  # some other builder's part
        return []
    recordings = Recordings(part)
    stored = ((recordings.stored(at), subject) for at, subject in enumerate(recordings.subjects))
    return [Trace.of(each.name, each.fs, each.signal, subject) for each, subject in stored]
