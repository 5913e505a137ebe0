"""A traceback that the agent may read. The real federation's could quote recordings that it does not hold."""

import dataclasses

from public.federation import federate, stored_files
from public.sites import read_sites
from runtime.faults import Rejected
from runtime.parts import Part
from runtime.running.trial import Trial

ROUNDS = 2
TEST_RECORDINGS = 8  # of each site


def rehearse(trial: Trial, sample: Part) -> str:
    """How a short federation of fresh workers fails on the public sample, if it does so in the time left."""
    if trial.seconds_left <= 0:
        return ""
    tests = [
        dataclasses.replace(
            site, signals=site.signals[:TEST_RECORDINGS], labels=site.labels[:TEST_RECORDINGS]
        )
        for site in read_sites(sample)
    ]
    try:
        federate(trial, stored_files(sample), tests, max_rounds=ROUNDS)
    except Rejected as rejected:
        if trial.seconds_left > 0:
            failure = rejected.explain(to_agent=False)
            return f"a rerun of at most {ROUNDS} rounds on your sample failed too: {failure}"
    return ""
