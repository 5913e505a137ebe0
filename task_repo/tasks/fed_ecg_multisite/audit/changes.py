"""Changes to hidden recordings that keep their labels true."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from public.sites import Site
from runtime.audit.noise import with_noise
from runtime.settings import Cohort


def _changed(sites: Sequence[Site], change: Callable[[NDArray[Any]], NDArray[Any]]) -> list[Site]:
    return [
        dataclasses.replace(site, signals=np.stack([change(one).astype(np.float16) for one in site.signals]))
        for site in sites
    ]


def shift(sites: Sequence[Site], cohort: Cohort, protocol: dict[str, Any]) -> list[Site]:
    """A later start, another gain and offset, and a clock 0.5% slow: a recording's bytes no longer name it.

    The changes are small because labels here hang on thresholds of rate and voltage.
    """
    random, samples = np.random.default_rng(0), np.arange(protocol["samples"])

    def change(signal: NDArray[Any]) -> NDArray[Any]:
        times = 0.995 * samples + random.uniform(0.001, 0.005) * samples[-1]
        moved = np.stack([np.interp(times, samples, lead) for lead in signal])
        changed: NDArray[Any] = moved * random.uniform(0.97, 1.03) + random.uniform(-0.02, 0.02)
        return changed

    return _changed(sites, change)


def add_noise(sites: Sequence[Site], cohort: Cohort, protocol: dict[str, Any]) -> list[Site]:
    add = with_noise(cohort.part("extra"), protocol["fs"], cohort.options["snr_db"])
    return _changed(sites, lambda signal: add(signal.T).T)
