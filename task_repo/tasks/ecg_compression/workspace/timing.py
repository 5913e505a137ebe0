"""How long the judge would take, from how long each worker took here."""

from collections.abc import Mapping, Sequence

import numpy as np

from public.round_trip import Passage

Size = Mapping[str, int]  # of a group: its `recordings`, and the mean `samples` of one


def _workers_seconds(passage: Passage, side: str, size: Size) -> float:
    """What does not grow with the group, such as importing and compiling, is counted once."""
    worker, timed = passage.workers[side], passage.coded[1:] or passage.coded  # the first may compile
    on_one_core = max(1, worker.cpu_seconds / worker.lifetime)
    seconds = on_one_core * np.array([coded.seconds[side] for coded in timed])
    samples = np.array([coded.samples for coded in timed])
    # Some codecs spend their time on each call, and some on each sample. Two rates tell which.
    powers = np.polyfit(np.log(samples), np.log(seconds), 1)[:1].clip(0, 2) if np.ptp(samples) else [0, 1]

    def at(power: float) -> float:
        pace = seconds.sum() / (samples**power).sum()
        here = pace * sum(coded.samples**power for coded in passage.coded)
        return float(max(0, worker.seconds - here) + pace * size["recordings"] * size["samples"] ** power)

    return max(map(at, powers))


def judges_seconds(passages: Sequence[Passage], sizes: Mapping[str, Size], cores: int) -> float:
    """Each encoder takes the first free core. Then the decoders follow one another."""
    busy_until, decoding = [0.0] * cores, 0.0
    for passage in passages:
        size = sizes[passage.group.kind]
        busy_until[busy_until.index(min(busy_until))] += _workers_seconds(passage, "encode", size)
        decoding += _workers_seconds(passage, "decode", size)
    return max(busy_until) + decoding
