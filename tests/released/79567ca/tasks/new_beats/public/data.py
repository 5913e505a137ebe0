"""The data builders that `task.yaml` names."""

from kits.beats.data import fetch_records, store
from kits.beats.synthetic import make_record
from runtime.preparing.build import Build


def recorded(build: Build) -> None:
    store(build, fetch_records(build))


def synthetic(build: Build) -> None:
    store(build, (make_record(record["name"], build.protocol) for record in build.records))
