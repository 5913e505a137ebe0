"""Within bounds: usual beats, then the wavelet coefficients of what they and the earlier leads leave."""

import functools
import itertools
import math
from dataclasses import dataclass
from typing import Any

import beats
import numpy as np
from history import History
from integers import Stream
from wavelets import analyse, around, band_edges, synthesise

STEP_SIZE = 1.0  # of the largest step that keeps the bounds
ROUNDING = (0.16, 0.44)  # added before rounding down, among zeros and among large neighbours
TEMPLATE_STEP = 10  # times the RMS bound, over the root of the template's beats
EARLIER = 3  # channels that help to predict one
LIMBS = np.array([[1, 0], [0, 1], [-1, 1], [-0.5, -0.5], [1, -0.5], [-0.5, 1]])  # I to aVF, from I and II

_last: dict[object, Any] = {}  # what the blocks before have left


@dataclass
class Layout:
    """How signals of one length are transformed and predicted."""

    name: str
    length: int
    fs: float
    weight_step: float

    def __post_init__(self) -> None:
        self.levels = max(0, min(round(math.log2(self.fs)) - 1, int(math.log2(self.length)) - 1))
        self.edges = band_edges(self.length, self.levels)
        # Baseline wander and heartbeats spread over the leads in different ways.
        cuts = (
            [0, self.length] if self.length < 2 * self.fs else [0, self.edges[2], self.edges[5], self.length]
        )
        self.spans = [slice(*pair) for pair in itertools.pairwise(cuts)]


@dataclass
class Channel:
    weights: Any  # integers, for each span and predictor
    levels: Any  # the quantised rest
    rest: Any  # the coefficients that a decoder gets, less the usual beats'


def _expected(layout: Layout, weights: Any, predictors: Any) -> Any:
    return np.concatenate(
        [
            own * layout.weight_step @ predictors[:, span]
            for own, span in zip(weights, layout.spans, strict=True)
        ]
    )


def _fitted(layout: Layout, target: Any, predictors: Any, step: float) -> Any:
    """Least squares, shrunk so that a weight which would hardly save bits is 0."""
    weights = np.zeros((len(layout.spans), len(predictors)), np.int64)
    for own, span in zip(weights, layout.spans, strict=True) if len(predictors) else ():
        inputs = predictors[:, span]
        solved = np.linalg.solve(inputs @ inputs.T + 8 * step**2 * np.eye(len(inputs)), inputs @ target[span])
        own[:] = np.rint(solved.clip(-8, 8) / layout.weight_step)
    return weights


def _quantised(values: Any) -> Any:
    """Towards zero, and more so among small neighbours, where anything else is dear."""
    sizes = np.abs(values)
    offset = ROUNDING[0] + (ROUNDING[1] - ROUNDING[0]) * np.minimum(around(sizes) / 1.2, 1)
    return np.copysign(np.floor(sizes + offset), values).astype(np.int64)


def _band_hints(layout: Layout, band: int, levels: Any, others: list[Any]) -> list[Any]:
    start, stop = layout.edges[band : band + 2]
    parent = np.abs(levels[layout.edges[band - 1] : start]) if band > 1 else np.zeros(stop - start)
    finer = (np.repeat(np.append(each, each[-1]), 2)[: stop - start] for each in (parent, around(parent)))
    return [*finer, *(each[start:stop] for each in others)]


def _transfer_levels(stream: Stream, layout: Layout, channel: int, levels: Any, others: list[Any]) -> Any:
    """Band by band. `others` are up to three rows as long as `levels` that hint at their sizes."""
    levels, edges = levels.copy(), layout.edges
    used = sum(levels[start:].any() for start in edges[:-1])
    used = len(edges) - 1 - stream.number(f"{layout.name} empty bands", channel, len(edges) - 1 - used)
    if used:
        differences = np.diff(levels[: edges[1]], prepend=0)
        levels[: edges[1]] = stream.row((layout.name, 0), channel, differences).cumsum()
    for band in range(1, used):
        span = slice(*edges[band : band + 2])
        levels[span] = stream.row(
            (layout.name, band), channel, levels[span], _band_hints(layout, band, levels, others)
        )
    return levels


@functools.cache
def _bundles(leads: int) -> list[tuple[slice, Any]]:
    """Leads that share a step, each with an orthonormal basis. The limb leads' starts with their plane."""
    limbs = [(slice(0, 6), np.linalg.qr(LIMBS, "complete")[0])] if leads == 12 else []
    return limbs + [(slice(lead, lead + 1), np.ones((1, 1))) for lead in range(6 * len(limbs), leads)]


def _usual_beats(stream: Stream, signal: Any, fs: float, rms: float) -> Any:
    """What the recording's templates predict, once they have been transferred."""
    places = kinds = np.zeros(0, int)
    if stream.writing:
        places, kinds, templates = beats.find(signal, fs)
    if not (count := stream.number("beats", 0, len(places))):
        return np.zeros_like(signal)
    gaps = np.diff(np.resize(places, count), prepend=0)
    places = stream.row("gaps", 0, np.diff(gaps, prepend=0)).cumsum().cumsum()
    kinds = stream.row("kinds", 0, np.resize(kinds, count))
    layout = Layout("template", beats.template_length(fs), fs, 1 / 16)
    found = np.zeros((kinds.max() + 1, len(signal), layout.length))
    for kind, template in enumerate(analyse(templates if stream.writing else found, layout.levels)):
        step = TEMPLATE_STEP * rms / math.sqrt(min(int(np.count_nonzero(kinds == kind)), 100))
        channels = _coded(layout, template, np.zeros_like(template), [], step) if stream.writing else None
        channels = _transfer_channels(stream, layout, np.zeros_like(template), [], channels, step)
        found[kind] = synthesise(np.array([channel.rest for channel in channels]), layout.levels)
    return beats.predicted(places, kinds, found, signal.shape[1], fs)


def _helpers(earlier: list[Channel]) -> list[Channel]:
    return [channel for channel in earlier if channel.levels.any()][-EARLIER:]


def _predictors(usual: Any, earlier: list[Channel]) -> Any:
    rows = [usual] * bool(usual.any()) + [channel.rest for channel in _helpers(earlier)]
    return np.array(rows).reshape(len(rows), len(usual))


def _coded(
    layout: Layout, coefficients: Any, usual: Any, earlier: list[Channel], step: float
) -> list[Channel]:
    channels: list[Channel] = []
    for own, beat in zip(coefficients, usual, strict=True):
        predictors = _predictors(beat, earlier + channels)
        weights = _fitted(layout, own - beat, predictors, step)
        expected = _expected(layout, weights, predictors)
        levels = _quantised((own - beat - expected) / step)
        channels.append(Channel(weights, levels, expected + levels * step))
    return channels


def _transfer_channels(
    stream: Stream,
    layout: Layout,
    usual: Any,
    earlier: list[Channel],
    coded: list[Channel] | None,
    step: float,
) -> list[Channel]:
    """A reader has nothing `coded`."""
    channels: list[Channel] = []
    for at, beat in enumerate(usual):
        before = earlier + channels
        predictors, sizes = _predictors(beat, before), [np.abs(each.levels) for each in _helpers(before)]
        weights = coded[at].weights if coded else np.zeros((len(layout.spans), len(predictors)))
        weights = stream.row(f"{layout.name} weights", len(before), weights.ravel()).reshape(weights.shape)
        others = np.mean(sizes, 0) if sizes else np.zeros(layout.length)
        hints = [others, around(others), (np.abs(beat) + around(np.abs(beat))) / (8 * step)]
        levels = _transfer_levels(
            stream,
            layout,
            len(before),
            coded[at].levels if coded else np.zeros(layout.length, np.int64),
            hints,
        )
        channels.append(Channel(weights, levels, _expected(layout, weights, predictors) + levels * step))
    return channels


def _largest_passing(passes: Any, guess: int, stride: int) -> int:
    """A whole number that passes while the next does not, sought from `guess` outwards."""
    low = high = guess
    if passes(guess):
        while (high := low + stride) < guess + 64 * stride and passes(high):
            low = high
    else:
        while not passes(low := high - stride):
            high = low
    while high - low > 1:
        low, high = (middle, high) if passes(middle := (low + high) // 2) else (low, middle)
    return low


class Recording:
    """One call's signal on its way, bundle by bundle. Errors are in the samples' own unit."""

    def __init__(self, stream: Stream, samples: Any, info: dict[str, Any]) -> None:
        self._stream, self._rms, self._peak = (
            stream,
            *(info[key] / info["microvolts"] for key in ("rms", "peak")),
        )
        long = self._long = len(samples) >= 2 * info["fs"]
        self._layout = Layout("signal", len(samples), info["fs"], 1 / 16 if long else 1 / 2)
        self._octave = 64 if long else 6  # steps to choose from, for each doubling
        if not info["start"]:
            _last["level"] = 16.0 * stream.row("level", 0, np.rint(samples.mean(0) / 16))
            _last["history"] = History(samples.shape[1], info["fs"])
        self._signal = samples.T - _last["level"][:, None]
        self._bundles = _bundles(samples.shape[1])
        turned = np.concatenate([basis.T @ self._signal[leads] for leads, basis in self._bundles])
        if long:
            usual = _usual_beats(stream, turned, info["fs"], self._rms)
        else:
            usual = _last["history"].predicted(stream, samples.T.astype(float), self._rms)
        self._coefficients, self._usual = (analyse(each, self._layout.levels) for each in (turned, usual))
        self._done: list[Channel] = []

    def _step(self, index: float) -> float:
        return float(3 * self._rms * 2 ** (index / self._octave))

    def _decoded(self, leads: slice, basis: Any, channels: list[Channel]) -> Any:
        return basis @ synthesise(self._usual[leads] + [each.rest for each in channels], self._layout.levels)

    def _tried(self, leads: slice, basis: Any, index: int) -> tuple[list[Channel], Any, bool]:
        """With this step: the channels, the corrections for the peak bound, and whether the RMS holds."""
        channels = _coded(
            self._layout, self._coefficients[leads], self._usual[leads], self._done, self._step(index)
        )
        errors = self._signal[leads] - self._decoded(leads, basis, channels)
        corrections = np.where(np.abs(errors) > 0.999 * self._peak, np.rint(errors / self._peak), 0)
        rms = np.sqrt(((errors - corrections * self._peak) ** 2).mean(1)).max()
        few = np.count_nonzero(corrections) <= corrections.size // 500
        return channels, corrections, bool(rms <= 0.99999 * self._rms and few)

    def _transfer_bundle(self, leads: slice, basis: Any) -> Any:
        stream, coded, corrections = self._stream, None, np.zeros_like(self._signal[leads])
        index = before = _last.get(leads.start, 0)
        if stream.writing:
            tried = functools.cache(functools.partial(self._tried, leads, basis))
            index = _largest_passing(
                lambda each: tried(each)[2], min(before, 3 * self._octave), self._octave // 4
            )
            finer = index + round(self._octave * math.log2(STEP_SIZE))
            coded, corrections, _ = tried(index := finer if tried(finer)[2] else index)
        index = _last[leads.start] = before + stream.number("step", leads.start, index - before)
        channels = _transfer_channels(
            stream, self._layout, self._usual[leads], self._done, coded, self._step(index)
        )
        self._done += channels
        places = np.flatnonzero(corrections)
        count = stream.number("corrections", 0, len(places))
        gaps = stream.row("correction gaps", 0, np.resize(np.diff(places, prepend=0), count))
        sizes = stream.row("correction", 0, np.resize(corrections.flat[places], count))
        corrections.flat[gaps.cumsum()] = sizes
        return self._decoded(leads, basis, channels) + corrections * self._peak

    def transfer(self) -> Any:
        decoded = (
            np.concatenate([self._transfer_bundle(*bundle) for bundle in self._bundles]).T + _last["level"]
        )
        if not self._long:
            _last["history"].add(decoded.T)
            baseline = decoded.T - synthesise(self._usual, self._layout.levels)
            _last["level"] = np.median(baseline[:, len(decoded) // 2 :], 1)
        return decoded


def transfer(stream: Stream, samples: Any, info: dict[str, Any]) -> Any:
    """Write `samples`, or read them in place of these zeros. Gives what the decoder gets."""
    return Recording(stream, samples, info).transfer()
