"""Whether the final score of the compression task can see a change of about 2%.

It needs ECG_EDGEBENCH_MIRROR. The reference's step is made 5% finer than its bounds need, a share that was
chosen on the public part.
"""

import dataclasses
import json

import numpy as np

from ecg_edgebench.analysis import gains
from ecg_edgebench.judging.judge import Judge
from ecg_edgebench.judging.runners import Here
from ecg_edgebench.judging.submissions import require_solution
from ecg_edgebench.paths import Repo
from ecg_edgebench.task.loading import find_task

if __name__ == "__main__":
    task = find_task(Repo.find(None), "ecg_compression")
    reference, judge = require_solution(task, "reference"), Judge(task, Here())
    source = reference.files["lossy.py"].replace(b"STEP_SIZE = 1.0", b"STEP_SIZE = 0.95")
    finer = dataclasses.replace(reference, files=reference.files | {"lossy.py": source})
    before, after = (gains.sample_of(judge(each, task.cohort("final"))) for each in (reference, finer))
    edges = np.percentile(100 * (after.resampled / before.resampled - 1), [2.5, 97.5])
    change = {
        "per_cent": round(100 * (after.score / before.score - 1), 2),
        "interval": edges.round(2).tolist(),
    }
    print(json.dumps({"scores": [before.score, after.score], **change}))
