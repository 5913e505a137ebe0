"""The data builders that `task.yaml` names."""

from kits.beats.data import fetch_wfdb, store
from kits.beats.synthetic import make_record
from runtime.build import Build


def recorded(build: Build) -> None:
    store(build, (fetch_wfdb(build, record["name"]) for record in build.progress(build.records)))


def synthetic(build: Build) -> None:
    store(build, (make_record(record["name"], build.protocol) for record in build.records))
