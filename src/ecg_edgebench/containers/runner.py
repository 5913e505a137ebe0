"""Run the staged judge in a container without network, for submissions that nobody has read."""

from pathlib import Path

import docker

from ecg_edgebench.bundle import EVALUATOR_MIB
from ecg_edgebench.containers import engine
from ecg_edgebench.local import Runner, Stage
from ecg_edgebench.paths import JUDGE_HOME


def in_container(client: docker.DockerClient, image: str) -> Runner:
    def run(stage: Stage, submission: Path, arguments: list[str]) -> str:
        limits = stage.cohort.limits
        # Code and data are closed to other users by their modes, as in the judge's image.
        volumes = engine.mount(stage.code, JUDGE_HOME) | engine.mount(stage.data, "/data")
        volumes |= engine.mount(submission, "/submission/solution")
        command = ["python", "-I", JUDGE_HOME, "/submission/solution", "--data", "/data", *arguments]
        with engine.idle(
            client,
            image,
            volumes=volumes,
            network_mode="none",
            mem_limit=f"{limits['memory_mib'] + EVALUATOR_MIB}m",
            nano_cpus=engine.usable_cpus(client, limits["cpus"]) * 10**9,
        ) as container:
            return engine.execute(container, command)[1]

    return run
