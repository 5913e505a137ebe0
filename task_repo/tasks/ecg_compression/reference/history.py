"""For `live`: predicts a block from the beats that the decoder has already got.

Both sides learn the usual beats from the decoded past, so their shapes cost no bytes. The encoder sends only
where in the block each beat lies, and of which kind it is.
"""

from typing import Any

import beats
import numpy as np
from integers import Stream

REMEMBERED = 30  # seconds
WORTH = 0.8  # a beat pays for its bits if it explains as much error as the bound allows in this many seconds
SLOPE = 0.02  # seconds. Beats are matched by their slopes, so that the baseline does not count
CLOSEST = 0.25  # seconds between two beats


class History:
    """Of one recording. Places are in fine samples, from the start of the block that is under way."""

    def __init__(self, leads: int, fs: float) -> None:
        self._fs, self._times = fs, beats.fineness(fs)
        self._past = np.zeros((leads, 0))
        self._blocks = 0
        self._templates = np.zeros((0, leads, beats.template_length(fs)))
        self._places = self._kinds = np.zeros(0, int)

    def add(self, decoded: Any) -> None:
        self._past = np.hstack([self._past, decoded])[:, -round(REMEMBERED * self._fs) :]
        self._places = self._places - decoded.shape[1] * self._times
        self._blocks += 1
        if self._blocks < 8 or self._blocks % 4 == 0:  # later, a new beat changes little
            self._templates = beats.find(self._past, self._fs, fewest=1)[2]

    def _explained(self, signal: Any, candidates: int) -> Any:
        """(kinds, places): by how much a beat there would lessen the squared error of the slopes."""
        times, lag, before = self._times, max(1, round(SLOPE * self._fs)), round(beats.BEFORE * self._fs)
        known = np.hstack([self._past[:, -before:], signal])
        padding = ((0, 0), (before + signal.shape[1] - known.shape[1], 2 * beats.template_length(self._fs)))
        slopes = known[:, lag:] - known[:, :-lag]
        slopes, seen = np.pad(slopes, padding), np.pad(np.ones_like(slopes), padding)
        explained = np.zeros((len(self._templates), candidates + 1, times))
        for kind, fine in enumerate(beats.finer(self._templates, times)):
            for phase in range(times):
                shape = fine[:, phase + lag * times :: times] - fine[:, phase : -lag * times : times]
                for lead, own in enumerate(shape):
                    gain = 2 * np.correlate(slopes[lead], own) - np.correlate(seen[lead], own**2)
                    explained[kind, :, times - 1 - phase] += gain[: candidates + 1]
        return explained.reshape(len(explained), -1)[:, times - 1 :]

    def _found(self, signal: Any, rms: float) -> tuple[Any, Any]:
        """The best beat, then the best that is not too close to it, and so on. One may lie just ahead."""
        explained = self._explained(signal, signal.shape[1] + round(0.8 * beats.BEFORE * self._fs))
        closest, found = round(CLOSEST * self._fs * self._times), {}
        for place in self._places:
            explained[:, : max(0, place + closest)] = 0
        while explained.max() > WORTH * self._fs * rms**2:
            kind, place = np.unravel_index(explained.argmax(), explained.shape)
            found[int(place)] = kind
            explained[:, max(0, int(place) - closest) : place + closest] = 0
        return np.array(sorted(found), int), np.array([found[place] for place in sorted(found)], int)

    def _transfer_beats(self, stream: Stream, places: Any, kinds: Any) -> None:
        """Each is sent as its distance from where the rhythm so far would put it."""
        for number in range(stream.number("live beats", 0, len(places))):
            last = self._places[-1] if len(self._places) else 0
            expected = (
                max(0, last + int(np.median(np.diff(self._places[-4:])))) if len(self._places) > 1 else 0
            )
            place, kind = (places[number], kinds[number]) if stream.writing else (0, 0)
            self._places = np.append(self._places, expected + stream.number("place", 0, place - expected))
            self._kinds = np.append(self._kinds, stream.number("kind", 0, kind))

    def predicted(self, stream: Stream, signal: Any, rms: float) -> Any:
        """What the usual beats make of this block, once their places have been transferred."""
        if not len(self._templates):
            return np.zeros_like(signal)
        passed = self._places < 0  # one that lay ahead is placed again, now that it can be seen
        self._places, self._kinds = self._places[passed][-4:], self._kinds[passed][-4:]
        self._transfer_beats(stream, *(self._found(signal, rms) if stream.writing else ((), ())))
        near = self._places > -beats.AFTER * self._fs * self._times
        kinds = np.minimum(self._kinds[near], len(self._templates) - 1)
        return beats.predicted(self._places[near], kinds, self._templates, signal.shape[1], self._fs)
