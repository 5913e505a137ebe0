import numpy as np

from runtime.build import Build


def build(build: Build) -> None:
    offset = int(build.fetch("rates", "offset.txt").read_text()) if build.sources else 0
    rates = [(np.arange(20) * 7 + ord(record["name"]) * 13 + offset) % 90 + 50 for record in build.records]
    build.save("rates", np.array(rates))
    build.counts = {"records": len(rates)}
