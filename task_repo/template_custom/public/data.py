"""Builders. Each stores `<record>.signal` in whole blocks, and `<record>.labels` with one for each block."""

import numpy as np

from runtime.preparing.build import Build

BLOCKS = 90


def synthetic(build: Build) -> None:
    """Made-up patients, each with one episode."""
    fs, block = build.protocol["fs"], build.protocol["block"]
    time = np.arange(BLOCKS * block) / fs
    for record in build.records:
        random = np.random.default_rng(list(record["name"].encode()))
        onset = random.uniform(0.1, 0.6) * time[-1]
        end, usual = onset + 0.3 * time[-1], random.uniform(0.55, 1)
        beats = [0.0]
        while beats[-1] < time[-1] + 1:
            in_episode = onset <= beats[-1] < end
            beats.append(
                beats[-1] + usual * (random.uniform(0.5, 1.1) if in_episode else random.normal(1, 0.02))
            )
        since = time - np.array(beats)[np.searchsorted(beats, time + 0.1) - 1]
        signal = random.uniform(0.7, 1.5) * np.exp(-((since / 0.02) ** 2)) + random.normal(0, 0.03, len(time))
        block_ends, name = time[block - 1 :: block], build.short_name(record)
        build.save(f"{name}.signal", signal.astype(np.float32))
        build.save(f"{name}.labels", (onset <= block_ends) & (block_ends < end))
