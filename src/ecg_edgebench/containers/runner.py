"""Run the staged judge in a container without network, for submissions that nobody has read."""

from collections.abc import Callable

import docker

from ecg_edgebench import processes
from ecg_edgebench.containers import engine
from ecg_edgebench.judging.runners import Runner, judge_arguments, laid_out
from ecg_edgebench.judging.submissions import Submission
from ecg_edgebench.paths import JUDGE_HOME, Repo
from ecg_edgebench.task.bundles import EVALUATOR_MIB
from ecg_edgebench.task.model import CohortSpec, Task


class InContainer(Runner):
    def __init__(self, client: docker.DockerClient, base_image: Callable[[Repo], str]) -> None:
        self._client = client
        self._base_image = base_image  # asked only when something must be judged, as it may build one

    def run(self, task: Task, cohort: CohortSpec, submission: Submission) -> str:
        command = ["python", "-I", JUDGE_HOME, "/submission/solution", "--data", "/data"]
        with laid_out(task, cohort, submission) as (stage, folder):
            # Code and data are closed to other users by their modes, as in the judge's image.
            volumes = engine.mount(stage.code, JUDGE_HOME) | engine.mount(stage.data, "/data")
            with (
                engine.idle(
                    self._client,
                    self._base_image(task.repo),
                    volumes=volumes | engine.mount(folder, "/submission/solution"),
                    network_mode="none",
                    mem_limit=f"{cohort.limits.memory_mib + EVALUATOR_MIB}m",
                    nano_cpus=engine.usable_cpus(self._client, cohort.limits.cpus) * 10**9,
                ) as container,
                processes.stoppable(container.kill),
            ):
                return engine.execute(container, [*command, *judge_arguments(submission, "full")])[1]
