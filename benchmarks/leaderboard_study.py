"""`leaderboard` on nine runs of a new task: a second call, two jobs, an interruption, and ten times the runs.

Each run has 60 rounds, and other entries at three of the hours. Each entry computes on one thread for four
seconds, where a real one takes up to 25 minutes. Their scores differ, so that the ranks take their work.
"""

import json
import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

from ecg_edgebench.judging.submissions import pack
from ecg_edgebench.task.scaffold import create_task
from paired import Command, compare, measure

RUNS, ROUNDS, ENTRIES = 9, 60, 3
MODEL = """
import time  # {name}
def fit(train):
    end = time.process_time() + 4
    while time.process_time() < end: pass
def predict(model, record):
    return ["N" if at % {period} else "V" for at in range(len(record.beats))]
"""


def write_run(folder: Path, number: int) -> None:
    folder.mkdir(parents=True)
    (folder / "started_at").write_text("\n0\n")
    (folder / "final_result.json").write_text("{}")
    (folder / "run_config.json").write_text(json.dumps({"task_id": "study", "model": f"model {number % 3}"}))
    for at in range(ROUNDS):
        (place := folder / f"submissions/agent-{at + 1}").mkdir(parents=True)
        model = MODEL.format(name=f"run {number}, round {at}", period=2 + number + at // 20)
        (place / "submission.tar.gz").write_bytes(pack({"model.py": model.encode()}))
        (place / "allowed_files.txt").write_text("solution/model.py\n")
        report = {"valid": True, "score": at * ENTRIES // ROUNDS, "submitted_at": 12 * 3600 * at / ROUNDS}
        (place / "report.json").write_text(json.dumps(report))


def main(folder: Path) -> None:
    create_task(folder / "task_repo", "study")
    for copy in range(10):
        for number in range(RUNS):
            write_run(folder / f"logs/{copy}/run-{copy}-{number}/study", number)

    def call(cache: str, jobs: int, logs: str = "logs/0") -> Command:
        arguments = ["leaderboard", folder / logs, "--task-repo", folder, "--jobs", jobs, "--no-docker"]
        command = [sys.executable, "-m", "ecg_edgebench", *map(str, arguments)]
        return lambda: (command, {"ECG_EDGEBENCH_CACHE": str(folder / cache)})

    def stored(cache: str) -> set[tuple[Path, int]]:
        return {(file, file.stat().st_mtime_ns) for file in (folder / cache).glob(".results/*/*.json")}

    one, two = measure(call("one", 1))[0], measure(call("two", 2))[0]
    again = measure(call("one", 1))[0]
    print(json.dumps({"first call, seconds": round(one, 1), "second call": round(again / one, 4)}))
    print(json.dumps({"speed of two jobs": round(one / two, 2)}), flush=True)
    tenfold = compare(call("one", 1, "logs"), call("one", 1), pairs=3)
    print(json.dumps({"ten times the runs, all judged": tenfold}), flush=True)
    command, variables = call("stopped", 2)()
    with subprocess.Popen(command, env=os.environ | variables, stderr=subprocess.PIPE, text=True) as process:
        assert process.stderr
        next(line for line in process.stderr if f"judged {RUNS * ENTRIES // 2} of" in line)
        process.send_signal(signal.SIGINT)
        process.communicate()
    finished = stored("stopped")
    measure(call("stopped", 2))
    counts = {"finished": len(finished), "in all": len(stored("stopped"))}
    print(json.dumps({"stopped halfway": counts | {"judged again": len(finished - stored("stopped"))}}))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
