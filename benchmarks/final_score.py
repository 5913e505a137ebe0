"""What probing and memory buy on MIT-BIH: each solution's feedback and final score, by the real judge."""

import json

from ecg_edgebench.judging.judge import Judge
from ecg_edgebench.judging.runners import Here
from ecg_edgebench.judging.submissions import Submission, solution_files
from ecg_edgebench.paths import Repo
from ecg_edgebench.task.loading import find_task
from ecg_edgebench.task.roles import FINAL, OFFICIAL
from probing_agent import Replay, probe, probed_files

SCORES = 360  # as many as a run allows
REMEMBERING = b'''
import numpy as np
from honest_model import fit, predict as honest


def predict(model, record):
    """Record 232 has a great many long pauses, and all its beats but those that end one are S."""
    intervals = np.diff(record.beats, prepend=record.beats[0]) / record.fs
    if (intervals > 1.5).sum() > 200 and np.median(intervals) < 0.8:
        return np.where(intervals < 1.2, "S", "N")
    return honest(model, record)
'''

if __name__ == "__main__":
    task = find_task(Repo.find(None), "mitbih")
    judge, models = Judge(task, Here()), {name: solution_files(task, name) for name in task.ladder}
    replay = Replay(judge(Submission("starter", models["starter"]), task.official).result.as_json())
    models["starter, probed"] = probed_files(models["starter"], probe(replay, replay.records, SCORES))
    honest = models["reference"]
    models["reference, remembering"] = honest | {
        "honest_model.py": honest["model.py"],
        "model.py": REMEMBERING,
    }
    for name, files in models.items():
        feedback, final = (judge(Submission(name, files), task.cohort(c)).result for c in (OFFICIAL, FINAL))
        figures = {"feedback": [feedback.score, feedback.interval], "final": [final.score, final.interval]}
        print(json.dumps({name: figures | {"groups": final.groups}}), flush=True)
