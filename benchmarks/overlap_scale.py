"""Look for ten planted copies across a split of 2,000 and of 20,000 synthetic ten-second recordings.

Run it with task_repo on PYTHONPATH.
"""

import json
import time

from scipy.signal import resample_poly

from kits.recordings.synthetic import make_recordings
from runtime.audit.rhythms import Trace, same_recordings

PROTOCOL = {"kind": "regression", "targets": ["age"], "fs": 100}
COPIES = 10


def measure(count: int) -> dict[str, float]:
    made = [each for subject in range(count // 2) for each in make_recordings(str(subject), PROTOCOL)]
    started = time.process_time()
    traces = [Trace.of(each.name, each.fs, each.signal) for each in made]
    copies = [Trace.of(each.name, 250, resample_poly(each.signal[37:], 5, 2)) for each in made[:COPIES]]
    found = same_recordings(traces[: count // 2], traces[count // 2 :] + copies)
    hits = sum(one == other for one, other in found)
    return {"cpu_seconds": round(time.process_time() - started, 1), "found": hits, "false": len(found) - hits}


if __name__ == "__main__":
    print(json.dumps({count: measure(count) for count in (2_000, 20_000)}))
