from kits.recordings import data
from runtime.preparing.build import Build


def recorded(build: Build) -> None:
    build.info["lead"] = build.protocol["lead"]
    data.recorded(build)
