"""A round's cost with a do-nothing 1 MiB model and four hospitals: the judge against Flower's simulation.

Prints JSON, and exits 1 unless ours is at most a fifth of Flower's. Start-up is left out of both: each figure
is the mean time from one aggregation to the next, after a few rounds of warming up.
"""

import json
import os
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np

from ecg_edgebench.delivery.flower import ENVIRONMENT
from ecg_edgebench.judging.judge import judge_once
from ecg_edgebench.judging.runners import Here
from ecg_edgebench.judging.submissions import read_submission
from ecg_edgebench.paths import Repo
from ecg_edgebench.task.loading import find_task

HOSPITALS, VALUES = 4, 1 << 18  # of float32
WARM_UP, TIMED = 5, 60
MAX_RATIO = 0.2
SUBMISSION = f"""
import time
import numpy as np
ROUNDS = {WARM_UP + TIMED + 1}
ends = []
def start(): return {{"weights": np.zeros({VALUES}, np.float32)}}
def train(site, shared, round): return shared
def aggregate(shared, updates, round):
    ends.append(time.monotonic())
    if round == ROUNDS - 1:
        print("seconds", ends[-1] - ends[{WARM_UP}])
    return updates[0]
def predict(shared, signals): return np.zeros((len(signals), 20))
"""


def judge_seconds() -> float:
    task = find_task(Repo.find(Path(__file__).resolve().parents[1] / "task_repo"), "fed")
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "model.py").write_text(SUBMISSION)
        result = judge_once(task, task.cohort("smoke"), read_submission(task, folder), Here()).result
    if not result.valid or len(result.model_dump()["metrics"]["local"]) != HOSPITALS:
        sys.exit(f"The judge did not run {HOSPITALS} hospitals: {result.summary}")
    return float(result.log.partition("seconds")[2].split()[0]) / TIMED


def keep_flower_on_this_machine(home: Path) -> None:
    # Even with its statistics off, Ray asks the clouds' metadata services where it runs, unless this exists.
    (home / "ray_bootstrap_config.yaml").write_text("{}\n")
    os.environ.update(ENVIRONMENT, HOME=str(home), RAY_TMPDIR=str(home), RAY_USAGE_STATS_ENABLED="0")
    os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"  # on any system, this keeps Ray to loopback


def flower_seconds() -> float:
    """A bare Flower app that sends the model back, not our export, which would add a cost of ours."""
    from flwr.app import ArrayRecord, Context, Message, RecordDict
    from flwr.clientapp import ClientApp
    from flwr.serverapp import Grid, ServerApp
    from flwr.simulation import run_simulation

    client, server, ends = ClientApp(), ServerApp(), []

    @client.train()
    def echo(message: Message, context: Context) -> Message:
        return Message(message.content, reply_to=message)

    @server.main()
    def loop(grid: Grid, context: Context) -> None:
        while len(nodes := list(grid.get_node_ids())) < HOSPITALS:
            time.sleep(0.1)
        model = ArrayRecord([np.zeros(VALUES, np.float32)])
        for _ in range(WARM_UP + TIMED + 1):
            messages = [Message(RecordDict({"model": model}), node, "train") for node in nodes]
            models = [reply.content.array_records["model"] for reply in grid.send_and_receive(messages)]
            model = models[HOSPITALS - 1]
            ends.append(time.monotonic())

    backend: dict[str, Any] = {
        "init_args": {"log_to_driver": False, "include_dashboard": False},
        "client_resources": {"num_cpus": 1, "num_gpus": 0},
    }
    run_simulation(server, client, HOSPITALS, backend_config=backend)
    return (ends[-1] - ends[WARM_UP]) / TIMED


def main() -> int:
    ours = judge_seconds()
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home:
        keep_flower_on_this_machine(Path(home))
        theirs = flower_seconds()
    report = {
        "judge_ms_per_round": round(1000 * ours, 1),
        "flower_simulation_ms_per_round": round(1000 * theirs, 1),
        "ratio": round(ours / theirs, 3),
        "met": ours / theirs <= MAX_RATIO,
    }
    print(json.dumps(report, indent=2))
    return 0 if report["met"] else 1


if __name__ == "__main__":
    sys.exit(main())
