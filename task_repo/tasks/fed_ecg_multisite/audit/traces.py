"""A part's recordings, for the check that none lies on both sides of a split."""

from public.sites import read_sites
from runtime.audit.rhythms import Trace
from runtime.parts import Part
from runtime.settings import load_settings


def traces(part: Part) -> list[Trace]:
    if "sites" not in part.info:
        return []
    fs = load_settings().protocol["fs"]
    return [
        Trace.of(name, fs, signal.T)
        for site in read_sites(part)
        for name, signal in zip(part.info["sites"][site.name]["records"], site.signals, strict=True)
    ]
