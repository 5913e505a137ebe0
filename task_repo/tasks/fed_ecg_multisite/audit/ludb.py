"""Builds the new hospital of the cohort `final` from LUDB, with the label map in the part's options."""

import csv
import re
from functools import partial

import numpy as np
from numpy.typing import NDArray

from public.labels import label_names
from public.rules import Stored, admit
from public.sites import Recording, store_site
from runtime.preparing.build import Build
from runtime.reading.records import read_signals

SITE = "new_hospital"
COLUMNS = ("Rhythms", "Conduction abnormalities", "Extrasystolies")
# Inferred. Each header's gain is its lead's range, which makes every lead 1 mV high, so that I + III is not
# II. The integer samples obey that law, and have the size of microvolts.
STEPS_PER_MILLIVOLT = 1000


def _labels(build: Build, row: dict[str, str]) -> NDArray[np.uint8]:
    """A cell holds a diagnosis on each line. What follows a comma or colon there is only its kind."""
    found = {re.split("[,:]", line)[0].strip() for column in COLUMNS for line in row[column].splitlines()}
    diagnoses = build.options["labels"]
    given = [not found.isdisjoint(diagnoses.get(name, [])) for name in label_names(build.protocol)]
    return np.array(given, np.uint8)


def _recording(build: Build, row: dict[str, str]) -> Recording:
    [source], name = build.sources, row["ID"]
    signals = read_signals(partial(build.fetch, source), f"data/{name}")
    samples = np.array([lead.samples for lead in signals.leads])
    stored = Stored(samples, samples / STEPS_PER_MILLIVOLT, [lead.name for lead in signals.leads], signals.fs)
    return Recording(name, name, _labels(build, row), admit(stored, build.protocol))  # one for each person


def build_ludb(build: Build) -> None:
    with build.fetch(build.sources[0], "ludb.csv").open(encoding="utf-8", newline="") as table:
        rows = list(csv.DictReader(table))
    store_site(build, SITE, len(rows), (_recording(build, row) for row in rows))
