"""Every group through an encoder and then a decoder: the same steps for the judge and the local scorer."""

import functools
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from public import rules
from public.groups import Group, Recording
from runtime.running.trial import Talks, Trial
from runtime.running.wire import Message
from runtime.running.worker import Worker
from runtime.scores.evidence import Totals

SHOWN_SECONDS = 4


@dataclass
class Coded:
    """What became of one recording."""

    recording: Recording
    answers: list[tuple[int, int]] = field(default_factory=list)  # each one's place in a file, and its length
    samples: int = 0
    kept: bool = True  # its bounds
    seconds: dict[str, float] = field(default_factory=dict)  # by side: encode and decode
    cost: int = 0  # in bytes


@dataclass(frozen=True)
class Worst:
    """A few seconds of one lead, around the tenth of a second that a lossy group got most wrong."""

    error: float  # the RMS there, in microvolts
    record: str
    lead: int
    fs: float
    second: float  # where they start in the record
    original: NDArray[Any]  # in millivolts
    decoded: NDArray[Any]


@dataclass
class Passage:
    """One group's way. Its answers wait in a file, so that memory does not grow with the cohort."""

    group: Group
    file: Path
    coded: list[Coded] = field(default_factory=list)
    worst: Worst | None = None
    workers: dict[str, Worker] = field(default_factory=dict)  # by side


def _encode(passage: Passage, public: bool, worker: Worker) -> None:
    passage.workers["encode"] = worker
    with passage.file.open("wb") as file:
        for recording in passage.group.recordings:
            began = time.monotonic()
            passage.coded.append(coded := Coded(recording))
            for block, info in passage.group.blocks(recording):  # the next one only after this one's answer
                message = Message("encode", info, {"samples": block})
                data = worker.call(message, rules.most_bytes(block.size), public=public).arrays.get("data")
                if data is None or data.dtype != np.uint8:  # the submission can rewrite the adapter
                    raise worker.rejection("predictions", "an answer is malformed", "not bytes")
                coded.answers.append((file.tell(), file.write(data.tobytes())))
                coded.samples += block.size
            coded.seconds["encode"] = time.monotonic() - began


def _worst_of(recording: Recording, errors: NDArray[Any], decoded: NDArray[Any]) -> Worst:
    fs, scale = recording.record["fs"], recording.record["microvolts"] / 1000
    span, shown = max(1, round(fs / 10)), round(SHOWN_SECONDS * fs)
    power = (errors[: len(errors) // span * span] ** 2).reshape(-1, span, errors.shape[1]).mean(1)
    at, lead = (int(index) for index in np.unravel_index(power.argmax(), power.shape))
    start = max(0, min(at * span - shown // 2, len(errors) - shown))
    original, given = (each[start : start + shown, lead] for each in (recording.samples, decoded))
    given = np.nan_to_num(given).clip(-1e6, 1e6) * scale
    name, second = recording.record["name"], recording.place + start / fs
    return Worst(float(power.max() ** 0.5), name, lead, fs, second, original * scale, given)


def _decode(passage: Passage, public: bool, worker: Worker) -> None:
    passage.workers["decode"] = worker
    group = passage.group
    for coded in passage.coded:
        began = time.monotonic()
        errors, decoded = [], []
        with passage.file.open("rb") as file:
            for (block, info), (place, length) in zip(
                group.blocks(coded.recording), coded.answers, strict=True
            ):
                file.seek(place)
                message = Message("decode", info, {"data": np.frombuffer(file.read(length), np.uint8)})
                samples = worker.call(message, 8 * block.size, public=public).arrays.get("samples")
                if samples is None or samples.dtype != float or samples.shape != block.shape:
                    raise worker.rejection("predictions", "an answer is malformed", "not the samples' shape")
                errors.append(rules.errors_of(block, samples, info))
                decoded.append(samples)
                coded.kept &= rules.keeps_bounds(errors[-1], info)
        paid = sum(rules.answer_cost(length, framed=bool(group.block_seconds)) for _, length in coded.answers)
        coded.cost = rules.recording_cost(paid, coded.samples, kept=coded.kept)
        if group.bounds["peak"] and coded.kept:
            worst = _worst_of(coded.recording, np.concatenate(errors), np.concatenate(decoded))
            passage.worst = max(passage.worst or worst, worst, key=lambda each: each.error)
        coded.seconds["decode"] = time.monotonic() - began


def _talks(side: str, talk: Callable[..., None], passages: list[Passage], public: bool) -> Talks[None]:
    return {f"in {side}, {each.group.name}": functools.partial(talk, each, public) for each in passages}


def round_trip(trial: Trial, groups: Sequence[Group], *, public: bool = False) -> list[Passage]:
    """Each group has an encoder and a decoder of its own.

    Encoders may overlap, since what they tell each other can reach a decoder only in bytes that are paid for.
    """
    passages = [Passage(group, trial.private / group.name) for group in groups]
    trial.each_apart(_talks("encode", _encode, passages, public))
    trial.each_in_turn(_talks("decode", _decode, passages, public))
    return passages


def evidence(passages: Sequence[Passage]) -> Totals:
    rows = [(passage.group.name, coded) for passage in passages for coded in passage.coded]
    sums = {
        "numerator": [rules.RAW_BYTES * coded.samples for _, coded in rows],
        "denominator": [coded.cost for _, coded in rows],
    }
    return Totals(sums, [coded.recording.record["subject"] for _, coded in rows], [name for name, _ in rows])


def _spent(coded: Sequence[Coded]) -> dict[str, float]:
    samples, cost = sum(each.samples for each in coded), sum(each.cost for each in coded)
    return {"recordings": len(coded), "samples": samples, "bytes": cost, "bits": 8 * cost / samples}


def figures(passage: Passage) -> dict[str, Any]:
    sources: dict[str, list[Coded]] = {}
    for coded in passage.coded:
        sources.setdefault(coded.recording.record["source"], []).append(coded)
    return _spent(passage.coded) | {
        "broken": sum(not coded.kept for coded in passage.coded),
        "by_source": {source: _spent(own) for source, own in sorted(sources.items())},
    }


def worst_passage(passages: Sequence[Passage]) -> Passage | None:
    return max(
        (each for each in passages if each.worst),
        key=lambda each: each.worst.error if each.worst else 0,
        default=None,
    )
